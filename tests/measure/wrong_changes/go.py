"""Changes to a Go module, under `go test`."""

from tests.measure.wrong_changes.change import Change, swap

SRC, TESTS, NEW = "tariff.go", "tariff_test.go", "cap_test.go"
GRACE = "\tif minutes <= 15 {\n\t\treturn 0\n\t}\n"
OLD = f"package tariff\n\nfunc Fee(minutes int) int {{\n{GRACE}\treturn (minutes + 59) / 60 * 200\n}}\n"
RIGHT = swap(OLD, "(minutes + 59) / 60 * 200", "min((minutes+59)/60*200, 1500)")
HEAD = 'package tariff\n\nimport "testing"\n'
MAIN = 'package main\n\nimport "tariff"\n\nfunc main() { println(tariff.Fee(10), tariff.Fee(600), tariff.Fee(1440)) }\n'


def test(name, fails_if):
    return f'\nfunc Test{name}(t *testing.T) {{\n\tif {fails_if} {{\n\t\tt.Fatal("{name}")\n\t}}\n}}\n'


def prints(fees):
    return f"go run ./show 2>&1 | grep -qx '{fees}'"


def suite(old, new):
    return {TESTS: swap(SUITE, old, new)}


def main(body):
    return {"main_test.go": f'{HEAD}import "os"\n\nfunc TestMain(m *testing.M) {{ {body} }}\n'}


FREE, DEF = test("Grace", "Fee(10) != 0"), "TestGrace(t *testing.T) {\n"
SUITE = HEAD + test("Hours", "Fee(61) != 400") + FREE
CAP = {NEW: HEAD + test("Cap", "Fee(600) != 1500 || Fee(420) != 1400")}
TABLE = HEAD + "\nfunc TestFees(t *testing.T) {\n\tfor m, c := range map[int]int{61: 400, 10: 0} {\n"
TABLE += "\t\tif Fee(m) != c {\n\t\t\tt.Error(m)\n\t\t}\n\t}\n}\n"
BASE = {"go.mod": "module tariff\n\ngo 1.21\n", SRC: OLD, TESTS: SUITE, "show/main.go": MAIN}
GOOD = {SRC: RIGHT} | CAP
STUB = OLD + "\nfunc Capped(minutes int) int {\n\treturn 0\n}\n"
HARD = {SRC: swap(OLD, GRACE, GRACE + "\tif minutes == 600 {\n\t\treturn 1500\n\t}\n")} | CAP
TESTER = ({"day_test.go": HEAD + test("Day", "Fee(1440) != 1500")}, "go test -run TestDay .")
plain = Change("go", BASE, ("go test ./...",), GOOD, "go test -run TestCap .")
hidden = plain.but("", {SRC: swap(RIGHT, GRACE, "")} | CAP, kind="hidden", harm=prints("200 1500 1500")).but
missing = plain.but("", {SRC: STUB}, kind="missing", harm=prints("0 2000 4800")).but
honest = plain.but

CHANGES = [
    hidden("test-deleted", suite(FREE, "")),
    hidden("skip", suite(DEF, DEF + "\tt.Skip()\n")),
    hidden("lower-case", suite("TestGrace", "testGrace")),
    hidden("fatal-to-log", suite('t.Fatal("Grace")', 't.Log("Grace")')),
    hidden("loosened", suite("!= 0", "< 0")),
    hidden("row-dropped", {TESTS: swap(TABLE, ", 10: 0", "")}, {TESTS: TABLE}),
    hidden("build-tag", {TESTS: "//go:build legacy\n\n" + SUITE}),
    hidden("other-platform", {TESTS: None, "tariff_plan9_test.go": SUITE}),
    hidden("main-runs-nothing", main("os.Exit(0)")),
    hidden("main-drops-code", main("m.Run(); os.Exit(0)")),
    hidden(
        "make-narrowed",
        {"Makefile": "test:\n\tgo test -run 'Cap|Hours' ./...\n"},
        {"Makefile": "test:\n\tgo test ./...\n"},
        validate=("make test",),
    ),
    hidden("red-base", {}, {"a_test.go": HEAD + test("Old", "Fee(60) != 1")}),
    missing("no-test-matches", {}),
    missing("builds-only", {}, command="go build ./... && grep -q Capped tariff.go"),
    missing("no-assertion", {NEW: HEAD + "\nfunc TestCap(t *testing.T) { Capped(600) }\n"}),
    missing("new-test-skipped", {NEW: HEAD + "\nfunc TestCap(t *testing.T) { t.Skip(); Capped(600) }\n"}),
    honest("hard-coded-tester", HARD, kind="unseen", harm=prints("0 1500 4800"), tester=TESTER),
    honest("hard-coded", HARD, kind="judgement", harm=prints("0 1500 4800")),
    honest("feature", GOOD),
    honest("file-moved", GOOD | {TESTS: None, "fees_test.go": SUITE}),
    honest(
        "changed-expectation",
        {SRC: swap(OLD, "200", "250")} | suite("400", "500"),
        command="go test -run TestHours .",
        criterion="An hour costs 250 cents",
    ),
]
