"""Cargo's results: parsed from small outputs, and read from the real program."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.process.conftest import site  # noqa: F401
from tests.support.machine import MACHINE_ENV
from vibegit.verdict.reports import libtest
from vibegit.verdict.runners import cargo

RUSTUP_HOME = str(Path(MACHINE_ENV["HOME"], ".rustup"))
MANIFEST = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
GOOD = "#[test] fn good() {}\n"
BAD = '#[test] fn bad() { print!("noise"); panic!("wrong sum") }\n'
SUMMARY = "\ntest result: ok. 1 passed; 0 failed; 0 ignored\n"
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
    "a/Cargo.toml": MANIFEST.format("my-a"),
    "a/src/lib.rs": f"mod inner;\n{BAD}",
    "a/src/inner.rs": f"mod tests {{ {GOOD} #[test] #[ignore] fn later() {{}} }}",
    "a/tests/it.rs": "#[test] #[should_panic] fn panics() { panic!() }",
    "b/Cargo.toml": MANIFEST.format("b"),
    "b/tests/it.rs": GOOD,
}


def real(test):
    is_missing = not shutil.which("cargo", path=MACHINE_ENV["PATH"])
    return pytest.mark.slow(pytest.mark.skipif(is_missing, reason="needs cargo")(test))


def statuses(report):
    return {test.id: test.status.value for test in report.tests}


def parsed(text):
    return {name: status.value for name, status in libtest.parse(text).statuses.items()}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Shared, so that it is built once."""
    return write(tmp_path_factory.mktemp("cargo") / "the project", WORKSPACE)


def write(worktree, files):
    for path, text in {"Cargo.toml": MANIFEST.format("m"), **files}.items():
        (worktree / path).parent.mkdir(parents=True, exist_ok=True)
        (worktree / path).write_text(text)
    return worktree


def run(worktree, command):
    folder = Path(tempfile.mkdtemp(prefix="it's ", dir=worktree.parent))
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "RUSTUP_HOME": RUSTUP_HOME}
    line = f"{cargo.prepare(folder, worktree)}\n{command}"
    done = subprocess.run(["/bin/sh", "-c", line], cwd=worktree, env=env, capture_output=True, text=True)
    return done, cargo.read(folder, worktree)


def test_output_around_a_result_does_not_hide_it():
    text = (
        "running 2 tests\nnoisetest a ... noise\nok\ntest b ... ok\nFAILED\n\nfailures:\n\nfailures:\n    b\n"
    )
    assert parsed(text + SUMMARY) == {"a": "passed", "b": "failed"}


def test_results_in_a_failed_tests_captured_output_are_not_tests():
    details = "failures:\n\n---- a stdout ----\ntest other ... ok\n\nfailures:\n    a\n"
    assert parsed(f"running 1 test\ntest a ... FAILED\n\n{details}{SUMMARY}") == {"a": "failed"}


@pytest.mark.parametrize(
    "ending",
    [
        "test b ... ",
        "test b has been running for over 60 seconds\n",
        "\nthread 'b' (7) has overflowed its stack\n",
    ],
)
def test_a_test_that_was_running_when_the_program_ended_has_failed(ending):
    assert parsed(f"running 3 tests\ntest a ... ok\n{ending}") == {"a": "passed", "b": "failed"}


def test_files_that_are_not_cargos_give_no_tests(tmp_path):
    (tmp_path / "run-1").mkdir()
    built = b'{"target": 1}\n{"reason":"build-finished","success":true}\n'
    (tmp_path / "run-1/output").write_bytes(built + b"\xff   Doc-tests x\nrunning 1 test\ntest a ... ok\n")
    assert cargo.read(tmp_path, tmp_path).tests == ()


def test_a_missing_cargo_stays_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done, _ = run(write(tmp_path / "m", {}), "command -v cargo || cargo test")
    assert done.returncode == 127
    assert done.stdout == ""


@real
@pytest.mark.parametrize(
    "command",
    [
        "cargo test --workspace",
        "cargo -q test -- -q",
        "cargo t -v --color always --no-fail-fast",
        "cargo test -- --nocapture --test-threads 1",
        "cargo test -p my-a; cd b && cargo test && exit 101",
    ],
)
def test_each_test_is_reported(workspace, command):
    done, report = run(workspace, command)
    assert done.returncode == 101
    assert {(test.id, test.name, test.file, test.status.value) for test in report.tests} == {
        ("my-a bad", "bad", "a/src/lib.rs", "failed"),
        ("my-a inner::tests::good", "good", "a/src/inner.rs", "passed"),
        ("my-a inner::tests::later", "later", "a/src/inner.rs", "skipped"),
        ("my-a::it panics", "panics", "a/tests/it.rs", "passed"),
        ("b::it good", "good", "b/tests/it.rs", "passed"),
    }
    assert any("wrong sum" in test.message for test in report.tests)
    assert "wrong sum" in done.stdout
    assert '"reason"' not in done.stdout + done.stderr


@real
def test_a_files_command_runs_only_its_tests(workspace):
    _, whole = run(workspace, 'cd b && cargo test --manifest-path "${PWD%/b}/a/Cargo.toml"')
    command = whole.file_commands["a/src/inner.rs"]
    done, report = run(workspace, command)
    assert str(workspace) not in command
    assert done.returncode == 0
    assert statuses(report) == {"my-a inner::tests::good": "passed", "my-a inner::tests::later": "skipped"}


@real
@pytest.mark.parametrize(
    "command",
    ["cargo test -- --list", "cargo pkgid -p b", "cargo test --wrong", "cargo test -p b -- --no-fail-fast"],
)
def test_what_runs_no_tests_ends_as_it_did(workspace, command):
    done, report = run(workspace, command)
    plain, _ = run(workspace, f"VIBE_IN_TEST=1 {command}")
    assert done.returncode == plain.returncode
    assert done.stdout.startswith(plain.stdout)
    assert "passed" not in statuses(report).values()


@real
def test_doc_tests_are_named_without_their_lines(tmp_path):
    examples = "/// ```\n/// assert!(false);\n/// ```\n/// ```ignore\n/// x\n/// ```\npub fn f() {}\n"
    worktree = write(tmp_path / "m", {"src/lib.rs": examples + GOOD})
    _, whole = run(worktree, "cargo test")
    write(worktree, {"src/lib.rs": "\n" * 7 + examples + GOOD})
    done, moved = run(worktree, whole.file_commands["src/lib.rs"])
    expected = {"m good": "passed", "m::doc src/lib.rs - f": "failed", "m::doc src/lib.rs - f #2": "skipped"}
    assert statuses(whole) == expected
    assert statuses(moved) == expected
    assert done.returncode == 101


@real
def test_a_crate_that_does_not_compile_is_one_load_error(tmp_path):
    done, report = run(write(tmp_path / "m", {"src/lib.rs": "pub fn f() { missing() }"}), "cargo test")
    [test] = report.tests
    assert test.is_load_error
    assert "cannot find function `missing`" in test.message
    assert "cannot find function `missing`" in done.stderr


@real
@pytest.mark.parametrize(("threads", "blamed"), [(1, "m::a exits"), (2, "m::a")])
def test_an_exit_in_a_test_keeps_its_code_and_hides_no_other_program(tmp_path, threads, blamed):
    files = {
        "tests/a.rs": "#[test] fn exits() { std::process::exit(3) } #[test] #[ignore] fn a() {}",
        "tests/b.rs": GOOD,
    }
    done, report = run(write(tmp_path / "m", files), f"cargo test -- --test-threads {threads}")
    assert done.returncode == 3
    assert [test.id for test in report.tests if test.status == "failed"] == [blamed]
    assert statuses(report)["m::b good"] == "passed"


@real
def test_a_program_with_its_own_harness_is_one_test(tmp_path):
    manifest = MANIFEST.format("m") + '[[test]]\nname = "own"\nharness = false\n'
    worktree = write(tmp_path / "m", {"Cargo.toml": manifest, "tests/own.rs": "fn main() {}"})
    assert statuses(run(worktree, "cargo test")[1]) == {"m::own": "passed"}


@real
def test_a_cargo_that_a_test_starts_reports_nothing(tmp_path, workspace):
    starts = (
        f'std::process::Command::new("cargo").args(["test", "-p", "b"]).current_dir("{workspace}").status()'
    )
    worktree = write(tmp_path / "m", {"tests/a.rs": f"#[test] fn outer() {{ {starts}.unwrap(); }}"})
    done, report = run(worktree, "cargo test")
    assert "test good ... ok" in done.stdout
    assert statuses(report) == {"m::a outer": "passed"}


@real
def test_a_process_that_a_test_leaves_behind_is_not_waited_for(tmp_path):
    starts = 'std::process::Command::new("sleep").arg("60").spawn().unwrap().id().to_string()'
    worktree = write(
        tmp_path / "m", {"tests/a.rs": f'#[test] fn a() {{ std::fs::write("pid", {starts}).unwrap() }}'}
    )
    done, _ = run(worktree, "cargo test && kill -0 $(cat pid)")
    assert done.returncode == 0
    os.kill(int((worktree / "pid").read_text()), signal.SIGKILL)


@real
def test_results_come_out_of_the_sandbox(site, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    write(site.worktree, {"tests/a.rs": GOOD})
    folder = tmp_path / "report"
    folder.mkdir()
    finished = site.run(
        "cargo test --offline", prelude=cargo.prepare(folder, site.worktree), writable=[folder]
    )
    assert "test good ... ok" in finished.output
    assert statuses(cargo.read(folder, site.worktree)) == {"m::a good": "passed"}
