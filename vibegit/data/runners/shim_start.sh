# The start of a script that stands in for a program. The line above it sets $folder.

IFS= read -r real <"$folder/real"

# The script leaves the PATH, so that a version manager's own shim cannot call it back.
rest=$PATH: PATH=
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "$folder/bin" ] || PATH=$PATH${rest%%:*}:
    rest=${rest#*:}
done
PATH=${PATH%:}
case $real in /*) ;; *) real=${0##*/} ;; esac

# What a test starts is not one of the project's tests.
if [ -n "${VIBE_IN_TEST-}${PYTEST_CURRENT_TEST-}${NODE_TEST_CONTEXT-}${JEST_WORKER_ID-}${VITEST-}" ]; then
    exec "$real" "$@"
fi

# Sets $run to a new folder. Their names sort in the order in which they were made.
new_run() {
    number=10000
    until run=$folder/run-$number && mkdir "$run" 2>/dev/null; do
        [ -e "$run" ] || return 1
        number=$((number + 1))
    done
}

