# Stands in for `ctest`, and has each run write JUnit XML in a numbered folder.
# shim_start.sh goes above this text, and gives $_real, $_folder and new_run.

case " $* " in *" --build-and-test "* | *" -S"* | *" --script"* | " --launch "*) exec "$_real" "$@" ;; esac
# CTest has had --output-junit since 3.21.
case $("$_real" --version) in *" 2."* | *" 3."?.* | *" 3.1"?.* | *" 3.20."*) exec "$_real" "$@" ;; esac
new_run || exec "$_real" "$@"

# The option matters only once a test has failed, and the command fails all the same.
for _word do
    shift
    [ "$_word" = --stop-on-failure ] || set -- "$@" "$_word"
done

# The project's own --output-junit comes later, and so wins. Then the logs serve.
VIBE_IN_TEST=1 exec "$_real" --output-junit "$_run/report.xml" "$@"
