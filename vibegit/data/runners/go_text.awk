# Turns the events of `go test -json` back into the text of `go test`, with or without -v.

function field(name) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
}

function hex(digit) { return index("0123456789abcdef", digit) - 1 }

function unescape(text,    done, at, letter) {
    done = ""
    while ((at = index(text, "\\")) > 0) {
        done = done substr(text, 1, at - 1)
        letter = substr(text, at + 1, 1)
        text = substr(text, at + 2)
        if (letter in escapes) done = done escapes[letter]
        else if (letter != "u") done = done letter
        else {
            if (text ~ /^00[0-7]/) done = done sprintf("%c", 16 * hex(substr(text, 3, 1)) + hex(substr(text, 4, 1)))
            else done = done "?"
            text = substr(text, 5)
        }
    }
    return done text
}

# Without -v, Go prints only the last line for a listed package that passed, and no log of a test that passed.
function print_package(package, is_ok,    i, line) {
    for (i = 1; i <= count[package]; i++) {
        line = lines[package, i]
        delete lines[package, i]
        if (verbose) printf "%s", line
        else if (is_ok && has_packages && i < count[package]) continue
        else if (line ~ /^=== (RUN|PAUSE|CONT|NAME) / || line ~ /^ *--- (PASS|SKIP): /) continue
        else if (!((package, owner[package, i]) in is_fine && line ~ /^    /)) printf "%s", line
    }
    count[package] = 0
    fflush()
}

BEGIN {
    escapes["n"] = "\n"; escapes["t"] = "\t"; escapes["r"] = "\r"; escapes["b"] = "\b"; escapes["f"] = "\f"
}

!/^[{]"/ { print; if (/^FAIL/) has_failed = 1; next }

{ action = field("Action"); package = field("Package"); test = field("Test") }

action == "build-output" { printf "%s", unescape(field("Output")) | "cat >&2" }

action == "output" {
    if (!count[package] || lines[package, count[package]] ~ /\n$/) owner[package, ++count[package]] = test
    lines[package, count[package]] = lines[package, count[package]] unescape(field("Output"))
}

action == "pass" || action == "skip" || action == "fail" {
    if (action == "fail") has_failed = 1
    if (test == "") { close("cat >&2"); print_package(package, action != "fail") }
    else if (action != "fail") is_fine[package, test] = 1
    else has_test_failed[package, test] = 1
    if ((package, test) in has_test_failed) delete is_fine[package, test]
}

END {
    close("cat >&2")
    for (package in count) print_package(package, 0)
    if (has_failed && has_packages) print "FAIL"
}
