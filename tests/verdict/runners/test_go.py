"""Go's results: parsed from small outputs, and read from the real program."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.process.conftest import site  # noqa: F401
from tests.support.machine import MACHINE_ENV
from vibegit.verdict.runners import go

MODULE = "module example.com/m\n\ngo 1.19\n"
PASSES = "func TestGood(t *testing.T) {}"
FAILS = 'func TestBad(t *testing.T) { t.Error("want <1> & \\"é\\"") }'


def real(test):
    is_missing = not shutil.which("go", path=MACHINE_ENV["PATH"])
    return pytest.mark.slow(pytest.mark.skipif(is_missing, reason="needs go")(test))


def source(*functions, imports=""):
    return f'package p\nimport "testing"\n{imports}\n' + "\n".join(functions) + "\n"


def statuses(tests):
    return {test.id.removeprefix("example.com/m"): test.status.value for test in tests}


def events(*rows):
    keys = ("Action", "Test", "Output")
    return "\n".join(
        json.dumps({"Package": "p", **dict(zip(keys, row, strict=False))}) for row in rows
    ).encode()


@pytest.fixture(scope="module")
def build_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-build")


@pytest.fixture
def run(tmp_path, build_cache):
    worktree = tmp_path / "the project"

    def run(command, files=None):
        for path, text in {"go.mod": MODULE, **(files or {})}.items():
            (worktree / path).parent.mkdir(parents=True, exist_ok=True)
            (worktree / path).write_text(text)
        folder = Path(tempfile.mkdtemp(prefix="it's ", dir=tmp_path))
        env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "GOCACHE": str(build_cache)}
        env["GOFLAGS"] = "-vet=off"  # or it first vets the standard library
        line = f"{go.prepare(folder, worktree)}\n{command}"
        done = subprocess.run(["/bin/sh", "-c", line], cwd=worktree, env=env, capture_output=True, text=True)
        return done, go.read(folder, worktree)

    return run


def test_a_test_that_never_ends_has_failed_and_one_that_waited_is_absent():
    tests = go.parse(events(("run", "TestWaits"), ("pause", "TestWaits"), ("run", "TestHangs")), "")["p"]
    assert statuses(tests) == {"p.TestHangs": "failed"}


def test_a_later_pass_does_not_undo_a_failure():
    rows = [("run", "TestA"), ("fail", "TestA"), ("run", "TestA"), ("pass", "TestA"), ("fail",)]
    assert statuses(go.parse(events(*rows), "")["p"]) == {"p.TestA": "failed"}


def test_a_package_that_fails_after_its_tests_passed_is_a_failure():
    tests = go.parse(events(("pass", "TestA"), ("output", "", "leak\n"), ("fail",)), "")["p"]
    assert statuses(tests) == {"p.TestA": "passed", "p": "failed"}
    assert not tests[1].is_load_error


def test_a_result_that_old_go_missed_is_read_from_the_output():
    rows = [("run", "TestA"), ("output", "TestA", "text--- SKIP: TestA (0.00s)\n"), ("pass",)]
    assert statuses(go.parse(events(*rows), "")["p"]) == {"p.TestA": "skipped"}


def test_old_go_gives_each_package_its_own_compiler_errors():
    [test] = go.parse(b"FAIL\tp [build failed]\n", "# p [p.test]\nmine\n# q\ntheirs\n")["p"]
    assert test.is_load_error
    assert test.message == "# p [p.test]\nmine"


def test_lines_that_are_not_events_are_left_out():
    assert go.parse(b'[1]\n{"Action": [], "Package": 3}\n\xff{"Act', "") == {}


def test_a_forged_report_leads_to_no_file_outside_the_worktree(tmp_path):
    (tmp_path / "a_test.go").write_text(source(PASSES))
    (tmp_path / "run-1").mkdir()
    (tmp_path / "run-1/modules").write_text(f"p {tmp_path}/work/..\n")
    (tmp_path / "run-1/events").write_bytes(events(("pass", "TestGood"), ("pass", "\ud800")))
    assert [test.file for test in go.read(tmp_path, tmp_path / "work").tests] == ["", ""]


def test_a_missing_go_stays_missing(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done, report = run("command -v go || go test")
    assert done.returncode == 127
    assert done.stdout == ""
    assert report.tests == ()


@real
@pytest.mark.parametrize("flags", ["", "-v", "-json", "-failfast", "-count 2"])
def test_each_test_is_reported(run, flags):
    parent = 'func TestSub(t *testing.T) { t.Run("a b", func(t *testing.T) { t.Skip() }) }'
    files = {"a/a_test.go": source(FAILS, parent), "b/b_test.go": source(PASSES)}
    done, report = run(f"go test {flags} ./...", files)
    assert done.returncode == 1
    assert {(test.id, test.name, test.file, test.status.value) for test in report.tests} == {
        ("example.com/m/a.TestBad", "TestBad", "a/a_test.go", "failed"),
        ("example.com/m/a.TestSub", "TestSub", "a/a_test.go", "passed"),
        ("example.com/m/a.TestSub/a_b", "TestSub", "a/a_test.go", "skipped"),
        ("example.com/m/b.TestGood", "TestGood", "b/b_test.go", "passed"),
    }
    assert any('want <1> & "é"' in test.message for test in report.tests)
    assert done.stdout.startswith("{") == (flags == "-json")


@real
@pytest.mark.parametrize("arguments", ["./...", "-v ./...", "", "-list . ./..."])
def test_the_output_is_what_go_itself_prints(run, arguments):
    noisy = 'func TestNoisy(t *testing.T) { t.Log("log"); println("print") }'
    files = {"a_test.go": source(noisy, FAILS), "b/b_test.go": source(noisy), "c/c.go": "package c\n"}
    command = f"go test {arguments} | sed -E 's/[0-9.]+s|.cached.//'"
    with_report, _ = run(command, files)
    plain, _ = run(f"VIBE_IN_TEST=1 {command}")
    assert "example.com/m" in plain.stdout
    assert sorted(with_report.stdout.splitlines()) == sorted(plain.stdout.splitlines())


@real
def test_goflags_apply_but_cannot_hide_tests_behind_a_failure(run):
    done, report = run("GOFLAGS='-vet=off -failfast -v' go test .", {"a_test.go": source(FAILS, PASSES)})
    assert statuses(report.tests) == {".TestBad": "failed", ".TestGood": "passed"}
    assert "--- PASS: TestGood" in done.stdout


@real
def test_cached_results_are_reported(run):
    run("go test ./...", {"a_test.go": source(PASSES)})
    done, report = run("go test ./...")
    assert done.returncode == 0
    assert "(cached)" in done.stdout
    assert statuses(report.tests) == {".TestGood": "passed"}


@real
def test_a_package_that_does_not_compile_is_one_load_error(run):
    files = {"a/a_test.go": source("func TestA(t *testing.T) { missing() }"), "b/b_test.go": source(PASSES)}
    done, report = run("go test ./...", files)
    assert statuses(report.tests) == {"/a": "failed", "/b.TestGood": "passed"}
    [error] = [test for test in report.tests if test.is_load_error]
    assert "undefined: missing" in error.message
    assert "undefined: missing" in done.stderr


@real
def test_a_panic_an_exit_and_a_timeout_fail_their_tests(run):
    files = {
        "a/a_test.go": source(PASSES, 'func TestPanics(t *testing.T) { panic("no") }'),
        "b/b_test.go": source("func TestExits(t *testing.T) { os.Exit(3) }", imports='import "os"'),
        "c/c_test.go": source(
            "func TestHangs(t *testing.T) { time.Sleep(time.Hour) }", imports='import "time"'
        ),
    }
    _, report = run("go test ./a ./b; go test -timeout 500ms ./c", files)
    assert statuses(report.tests) == {
        "/a.TestGood": "passed",
        "/a.TestPanics": "failed",
        "/b.TestExits": "failed",
        "/c.TestHangs": "failed",
    }


@real
def test_a_files_command_runs_its_tests_in_its_module_with_the_same_tags(run):
    files = {
        "sub dir/go.mod": "module other\n",
        "sub dir/p/a_test.go": "//go:build extra\n\n" + source(PASSES),
        "sub dir/p/b_test.go": source(FAILS),
    }
    _, whole = run("cd 'sub dir' && go test -tags extra ./...", files)
    done, report = run(whole.file_commands["sub dir/p/a_test.go"])
    assert done.returncode == 0
    assert statuses(report.tests) == {"other/p.TestGood": "passed"}


@real
@pytest.mark.parametrize("command", ["go -C sub test", "go test -C=sub ."])
def test_the_directory_flag_stays_first(run, command):
    if run("go -C . version")[0].returncode:
        pytest.skip("needs Go 1.21")
    _, report = run(command, {"sub/go.mod": "module other\n", "sub/a_test.go": source(PASSES)})
    assert [test.file for test in report.tests] == ["sub/a_test.go"]


@real
def test_a_go_that_a_test_starts_reports_nothing(run):
    inner = 'exec.Command(os.Getenv("GO"), "test", "./b").Run()'
    starts = "func TestOuter(t *testing.T) { if " + inner + " != nil { t.Fail() } }"
    files = {"a_test.go": source(starts, imports='import ("os"; "os/exec")'), "b/b_test.go": source(PASSES)}
    _, report = run('GO="$(command -v go)" go test .', files)
    assert statuses(report.tests) == {".TestOuter": "passed"}


@real
def test_the_exit_code_of_a_wrong_flag_is_kept(run):
    done, report = run("go test -count=x")
    assert done.returncode == 2
    assert report.tests == ()


@real
def test_results_come_out_of_the_sandbox_and_its_cache_lasts(site, tmp_path, build_cache):  # noqa: F811
    shutil.copytree(build_cache, site.cache / "go-build")  # or the standard library is compiled again
    site.write(site.worktree / "go.mod", MODULE)
    site.write(site.worktree / "a_test.go", source(PASSES))
    for name in ("first", "second"):
        folder = tmp_path / name
        folder.mkdir()
        prelude = go.prepare(folder, site.worktree)
        finished = site.run("go test -vet=off ./...", prelude=prelude, writable=[folder], timeout=300)
        assert statuses(go.read(folder, site.worktree).tests) == {".TestGood": "passed"}
    assert "(cached)" in finished.output
