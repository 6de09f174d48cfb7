# Stands in for `go`, and keeps the JSON events of each `go test` in a numbered folder.
# shim_start.sh goes above this text, and gives $_real, $_folder and new_run.

# Prints the events as `go test` would have printed its text.
print_events() {
    LC_ALL=C awk -v verbose="$_verbose" -v has_packages="$_has_packages" -f "$_folder/go_text.awk"
}

# Sets the variables below from the flags of `go test`.
read_flags() {
    while [ $# -gt 0 ]; do
        _flag=${1#-}; _flag=${_flag#-}; _flag=${_flag#test.}
        case $1 in -*) ;; *) _has_packages=1; shift; continue ;; esac
        case $_flag in
            args | '') return ;;
            c | n | h | help | i | list | list=* | bench | bench=* | fuzz | fuzz=*) _leave_alone=1 ;;
            json | json=true | json=1) _json=1 ;;
            v | v=true | v=1) _verbose=1 ;;
            json=* | v=*) _leave_alone=1 ;;
            *=* | a | asan | benchmem | cover | failfast | fullpath | msan | race | short | trimpath | x) ;;
            artifacts | buildvcs | linkshared | modcacherw | work) ;;
            *) case ${2--} in -*) ;; *) shift ;; esac ;;
        esac
        shift
    done
}

# `-json` goes after this many words, since `-C` has to be the first flag.
_directory=.
case "${1-} ${2-} ${3-}" in
    "test -C "* | "test --C "*) _words=3 _directory=${3-} ;;
    "test -C="* | "test --C="*) _words=2 _directory=${2#*=} ;;
    "test "*) _words=1 ;;
    "-C "*" test" | "--C "*" test") _words=3 _directory=$2 ;;
    "-C="*" test "* | "--C="*" test "*) _words=2 _directory=${1#*=} ;;
    *) exec "$_real" "$@" ;;
esac
[ $# -ge $_words ] && command -v awk >/dev/null && command -v tee >/dev/null || exec "$_real" "$@"

in_directory() { (CDPATH= cd -- "$_directory" && "$_real" "$@") 2>/dev/null </dev/null; }
after_words() { shift $_words; read_flags "$@"; }

_json= _verbose= _has_packages= _leave_alone=
_default_flags=$(in_directory env GOFLAGS)
set -f; read_flags $_default_flags; set +f
_has_packages=
after_words "$@"
[ -z "$_leave_alone" ] && new_run || exec "$_real" "$@"

printf '%s\0' $_default_flags "$@" >"$_run/arguments"
in_directory list -m -f '{{.Path}} {{.Dir}}' >"$_run/modules"

_position=0 _is_for_tests=
for _word do
    shift
    _position=$((_position + 1))
    case $_is_for_tests$_word in
        -args | --args) _is_for_tests=1 ;;
        -failfast | --failfast | -failfast=true | -test.failfast) continue ;;
    esac
    set -- "$@" "$_word"
    if [ $_position -eq $_words ]; then
        set -- "$@" -json
        case $_default_flags in *failfast*) set -- "$@" -failfast=false ;; esac
    fi
done

show() { if [ -n "$_json" ]; then cat; else print_events; fi; }

# Before Go 1.24 the compiler's messages are on standard error. The exit code comes out by descriptor 4.
exec 5>&1
_code=$(
    {
        {
            { VIBE_IN_TEST=1 "$_real" "$@" 2>&1 >&3 3>&- 4>&- 5>&-; echo $? >&4; } | tee "$_run/errors" >&2
        } 3>&1 | tee "$_run/events" | show >&5
    } 4>&1
)
exit "${_code:-1}"
