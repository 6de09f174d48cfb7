# Stands in for `cargo`, and keeps the output of each `cargo test` in a numbered folder.
# shim_start.sh goes above this text, and gives $real, $folder and new_run.

# Sets $words to the position of the subcommand. Fails unless it runs tests and prints the usual text.
read_flags() {
    words=0
    while [ $# -gt 0 ]; do
        words=$((words + 1))
        case $1 in
            test | t) break ;;
            --color | --config | -Z) [ $# -gt 1 ] && shift; words=$((words + 1)) ;;
            +* | -q | --quiet | -v | -vv | --verbose | --offline | --locked | --frozen | --color=* | --config=*) ;;
            *) return 1 ;;
        esac
        shift
    done
    [ $# -gt 0 ] || return 1
    for word do
        case $word in
            -h | --help | --no-run | --list | --message-format* | --unit-graph) return 1 ;;
            --format | --format=*) return 1 ;;
            --no-fail-fast) fails_fast= ;;
        esac
    done
}

# Cargo's JSON lines come only while it builds, and name the file behind each test program.
show_new_output() {
    while [ -z "$is_built" ]; do
        IFS= read -r piece || { line=$line$piece; return; }
        case $line$piece in
            '{"reason":"build-finished"'*'true}') is_built=1 ;;
            '{"reason":"'*) ;;
            *) printf '%s\n' "$line$piece" >&2 ;;
        esac
        line=
    done
    cat
}

follow_output() {
    is_built= line=
    while [ ! -e "$run/done" ] && [ -d "$run" ] && kill -0 $$ 2>/dev/null; do
        show_new_output
        sleep 0.05 2>/dev/null || sleep 1
    done
    show_new_output
    printf '%s' "$line" >&2
}

fails_fast=1
read_flags "$@" && command -v awk >/dev/null && new_run || exec "$real" "$@"
printf '%s\0' "$PWD" "$@" >"$run/arguments"

position=0
for word do
    shift
    position=$((position + 1))
    case $word in
        -q | --quiet | --no-fail-fast) continue ;; # A quiet run names neither its programs nor its tests.
    esac
    set -- "$@" "$word"
    [ $position -ne $words ] || set -- "$@" --no-fail-fast --message-format=json-render-diagnostics
done

# One file for both streams keeps each program's name above its results.
# A pipe would not end for as long as a process that a test left behind held it open.
: >"$run/output"
follow_output <"$run/output" &
VIBE_IN_TEST=1 "$real" "$@" >>"$run/output" 2>&1
code=$?
true >"$run/done"
wait

# Without --no-fail-fast, Cargo ends with the exit code of the first program that failed.
if [ $code -eq 101 ] && [ -n "$fails_fast" ]; then
    first=$(LC_ALL=C awk '
        /error.*: .*test failed, to rerun pass/ && !failed_at { failed_at = NR }
        failed_at && NR > failed_at + 3 { exit }
        failed_at && /exit successfully: .*\(exit status: [1-9][0-9]*\)$/ { print $NF + 0; exit }
    ' "$run/output")
    code=${first:-101}
fi
exit $code
