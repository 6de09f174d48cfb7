# Stands in for `go`, and keeps the JSON events of each `go test` in a numbered folder.
# shim_start.sh goes above this text, and gives $real, $folder and new_run.

# Prints the events as `go test` would have printed its text.
print_events() {
    LC_ALL=C awk -v verbose="$verbose" -v has_packages="$has_packages" -f "$folder/go_text.awk"
}

# Sets the variables below from the flags of `go test`.
read_flags() {
    while [ $# -gt 0 ]; do
        flag=${1#-}; flag=${flag#-}; flag=${flag#test.}
        case $1 in -*) ;; *) has_packages=1; shift; continue ;; esac
        case $flag in
            args | '') return ;;
            c | n | h | help | i | list | list=* | bench | bench=* | fuzz | fuzz=*) leave_alone=1 ;;
            json | json=true | json=1) json=1 ;;
            v | v=true | v=1) verbose=1 ;;
            json=* | v=*) leave_alone=1 ;;
            *=* | a | asan | benchmem | cover | failfast | fullpath | msan | race | short | trimpath | x) ;;
            artifacts | buildvcs | linkshared | modcacherw | work) ;;
            *) case ${2--} in -*) ;; *) shift ;; esac ;;
        esac
        shift
    done
}

# `-json` goes after this many words, since `-C` has to be the first flag.
directory=.
case "${1-} ${2-} ${3-}" in
    "test -C "* | "test --C "*) words=3 directory=${3-} ;;
    "test -C="* | "test --C="*) words=2 directory=${2#*=} ;;
    "test "*) words=1 ;;
    "-C "*" test" | "--C "*" test") words=3 directory=$2 ;;
    "-C="*" test "* | "--C="*" test "*) words=2 directory=${1#*=} ;;
    *) exec "$real" "$@" ;;
esac
[ $# -ge $words ] && command -v awk >/dev/null && command -v tee >/dev/null || exec "$real" "$@"

in_directory() { (CDPATH= cd -- "$directory" && "$real" "$@") 2>/dev/null </dev/null; }
after_words() { shift $words; read_flags "$@"; }

json= verbose= has_packages= leave_alone=
default_flags=$(in_directory env GOFLAGS)
set -f; read_flags $default_flags; set +f
has_packages=
after_words "$@"
[ -z "$leave_alone" ] && new_run || exec "$real" "$@"

printf '%s\0' $default_flags "$@" >"$run/arguments"
in_directory list -m -f '{{.Path}} {{.Dir}}' >"$run/modules"

position=0 is_for_tests=
for word do
    shift
    position=$((position + 1))
    case $is_for_tests$word in
        -args | --args) is_for_tests=1 ;;
        -failfast | --failfast | -failfast=true | -test.failfast) continue ;;
    esac
    set -- "$@" "$word"
    if [ $position -eq $words ]; then
        set -- "$@" -json
        case $default_flags in *failfast*) set -- "$@" -failfast=false ;; esac
    fi
done

show() { if [ -n "$json" ]; then cat; else print_events; fi; }

# Before Go 1.24 the compiler's messages are on standard error. The exit code comes out by descriptor 4.
exec 5>&1
code=$(
    {
        {
            { VIBE_IN_TEST=1 "$real" "$@" 2>&1 >&3 3>&- 4>&- 5>&-; echo $? >&4; } | tee "$run/errors" >&2
        } 3>&1 | tee "$run/events" | show >&5
    } 4>&1
)
exit "${code:-1}"
