# Stands in for `cargo`, and keeps the output of each `cargo test` in a numbered folder.
# shim_start.sh goes above this text, and gives $_real, $_folder and new_run.

# Sets $_words to the position of the subcommand. Fails unless it runs tests and prints the usual text.
read_flags() {
    _words=0
    while [ $# -gt 0 ]; do
        _words=$((_words + 1))
        case $1 in
            test | t) break ;;
            --color | --config | -Z) [ $# -gt 1 ] && shift; _words=$((_words + 1)) ;;
            +* | -q | --quiet | -v | -vv | --verbose | --offline | --locked | --frozen | --color=* | --config=*) ;;
            *) return 1 ;;
        esac
        shift
    done
    [ $# -gt 0 ] || return 1
    for _word do
        case $_word in
            -h | --help | --no-run | --list | --message-format* | --unit-graph) return 1 ;;
            --format | --format=*) return 1 ;;
            --no-fail-fast) _fails_fast= ;;
        esac
    done
}

# Cargo's JSON lines come only while it builds, and name the file behind each test program.
show_new_output() {
    while [ -z "$_is_built" ]; do
        IFS= read -r _piece || { _line=$_line$_piece; return; }
        case $_line$_piece in
            '{"reason":"build-finished"'*'true}') _is_built=1 ;;
            '{"reason":"'*) ;;
            *) printf '%s\n' "$_line$_piece" >&2 ;;
        esac
        _line=
    done
    cat
}

follow_output() {
    _is_built= _line=
    while [ ! -e "$_run/done" ] && [ -d "$_run" ] && kill -0 $$ 2>/dev/null; do
        show_new_output
        sleep 0.05 2>/dev/null || sleep 1
    done
    show_new_output
    printf '%s' "$_line" >&2
}

_fails_fast=1
read_flags "$@" && command -v awk >/dev/null && new_run || exec "$_real" "$@"
printf '%s\0' "$PWD" "$@" >"$_run/arguments"

_position=0 _is_for_tests=
for _word do
    shift
    _position=$((_position + 1))
    case $_word in
        --) _is_for_tests=1 ;;
        -q | --quiet) continue ;; # A quiet run names neither its programs nor its tests.
        --no-fail-fast) [ -n "$_is_for_tests" ] || continue ;;
    esac
    set -- "$@" "$_word"
    [ $_position -ne $_words ] || set -- "$@" --no-fail-fast --message-format=json-render-diagnostics
done

# One file for both streams keeps each program's name above its results.
# A pipe would not end for as long as a process that a test left behind held it open.
: >"$_run/output"
follow_output <"$_run/output" &
VIBE_IN_TEST=1 "$_real" "$@" >>"$_run/output" 2>&1
_code=$?
true >"$_run/done"
wait

# Without --no-fail-fast, Cargo ends with the exit code of the first program that failed.
if [ $_code -eq 101 ] && [ -n "$_fails_fast" ]; then
    _first=$(LC_ALL=C awk '
        /error.*: .*test failed, to rerun pass/ && !failed_at { failed_at = NR }
        failed_at && NR > failed_at + 3 { exit }
        failed_at && /exit successfully: .*\(exit status: [1-9][0-9]*\)$/ { print $NF + 0; exit }
    ' "$_run/output")
    _code=${_first:-101}
fi
exit $_code
