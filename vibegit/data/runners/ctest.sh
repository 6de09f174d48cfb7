# Stands in for `ctest`, and has each run write JUnit XML in a numbered folder.
# shim_start.sh goes above this text, and gives $real, $folder and new_run.

case " $* " in *" --build-and-test "* | *" -S"* | *" --script"* | " --launch "*) exec "$real" "$@" ;; esac
# CTest has had --output-junit since 3.21.
case $("$real" --version) in *" 2."* | *" 3."?.* | *" 3.1"?.* | *" 3.20."*) exec "$real" "$@" ;; esac
new_run || exec "$real" "$@"

# The option matters only once a test has failed, and the command fails all the same.
for word do
    shift
    [ "$word" = --stop-on-failure ] || set -- "$@" "$word"
done

# The project's own --output-junit comes later, and so wins. Then the logs serve.
VIBE_IN_TEST=1 exec "$real" --output-junit "$run/report.xml" "$@"
