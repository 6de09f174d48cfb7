# The start of a script that stands in for a program. The line above it sets $_folder.
# Names start with `_`, since setting a variable that the project exported would change it for the tests.

IFS= read -r _real <"$_folder/real"

# The script leaves the PATH, so that a version manager's own shim cannot call it back.
_rest=$PATH: PATH=
while [ -n "$_rest" ]; do
    [ "${_rest%%:*}" = "$_folder/bin" ] || PATH=$PATH${_rest%%:*}:
    _rest=${_rest#*:}
done
PATH=${PATH%:}
case $_real in /*) ;; *) _real=${0##*/} ;; esac

# What a test starts is not one of the project's tests.
if [ -n "${VIBE_IN_TEST-}${PYTEST_CURRENT_TEST-}${NODE_TEST_CONTEXT-}${JEST_WORKER_ID-}${VITEST-}" ]; then
    exec "$_real" "$@"
fi

# Sets $_run to a new folder. Their names sort in the order in which they were made.
new_run() {
    _number=10000
    until _run=$_folder/run-$_number && mkdir "$_run" 2>/dev/null; do
        [ -e "$_run" ] || return 1
        _number=$((_number + 1))
    done
}

