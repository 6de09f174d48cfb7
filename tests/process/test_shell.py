import fcntl
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from vibegit.errors import Cancelled
from vibegit.process import output

KEY = "made-up-8f3a1c7e5b"
either_way = pytest.mark.parametrize("sandbox", ["on", "off"])

# Holds a lock for as long as it lives, which shows through any process namespace.
STUBBORN = """
import fcntl, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
held = open("alive", "w")
fcntl.flock(held, fcntl.LOCK_EX)
print("started", flush=True)
open("ready", "w").close()
time.sleep(120)
"""
AWAIT_READY = "while [ ! -e ready ]; do sleep 0.02; done"

DRIVER = """
import resource, sys, threading
from pathlib import Path
from vibegit.config import Security
from vibegit.process.secrets import Secrets
from vibegit.process.shell import Shell
sandbox, cache, command = sys.argv[1:]
shell = Shell(Security(sandbox=sandbox), Secrets({}), threading.Event(), cache=Path(cache), warn=print)
print(shell.run(command, Path.cwd(), timeout=100, log=Path(cache, "log")).output[-30:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024**2 if sys.platform == "darwin" else 1024))
"""


def drive(site, sandbox, command):
    """Runs a command from a process of its own. The shell in between keeps pytest's size out of its peak."""
    mode = site.shell(sandbox).security.sandbox
    return subprocess.Popen(
        ["sh", "-c", '"$@" & echo $!; wait', "sh", sys.executable, "-c", DRIVER, mode, site.cache, command],
        cwd=site.worktree,
        env={**os.environ, "PYTHONPATH": str(Path(output.__file__).parents[2])},
        stdout=subprocess.PIPE,
        text=True,
    )


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.fixture
def stubborn_ends(site):
    site.write(site.worktree / "stubborn.py", STUBBORN)

    def is_gone():
        with (site.worktree / "alive").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    return lambda: eventually(is_gone)


@either_way
def test_both_streams_come_back_in_order_with_the_exit_code(site, sandbox):
    finished = site.run("echo one; echo two >&2; printf 'thr\\377ee'; exit 3", sandbox)
    assert finished.exit_code == 3
    assert finished.output == "one\ntwo\nthr\ufffdee"
    assert not finished.ok
    assert not finished.timed_out
    assert not finished.unstartable


@either_way
def test_a_command_ended_by_a_signal_has_a_shells_exit_code(site, sandbox):
    assert site.run("kill -s KILL $$", sandbox).exit_code == 137


@either_way
def test_a_command_has_no_input_and_no_terminal(site, sandbox):
    assert site.run("cat; (: </dev/tty) 2>/dev/null || echo none", sandbox).output == "none\n"


@either_way
def test_a_missing_program_is_named_with_exit_code_127(site, sandbox):
    shell = site.shell(sandbox)
    missing = shell.program(["no-such"], site.worktree, stdin="x", timeout=9, on_stdout=print, confined=True)
    assert missing.exit_code == 127
    assert "no-such" in missing.output


@either_way
@pytest.mark.parametrize(("command", "folder"), [("no-such", "."), ("echo \0", "."), ("true", "gone")])
def test_what_cannot_start_is_a_result_and_no_exception(site, sandbox, command, folder):
    assert site.shell(sandbox).run(command, site.worktree / folder, timeout=60).unstartable


@either_way
def test_a_timeout_ends_a_child_that_ignores_sigterm_and_keeps_the_output(site, sandbox, stubborn_ends):
    finished = site.run("python stubborn.py & wait", sandbox, timeout=1.5)
    assert finished.timed_out is True
    assert finished.ok is False
    assert finished.output == "started\n"
    assert stubborn_ends()


def test_a_command_may_tidy_up_before_it_is_killed(site):
    assert "tidied" in site.run("trap 'echo tidied; exit' TERM; sleep 60 & wait", "off", timeout=0.5).output


@either_way
def test_a_background_child_neither_hangs_the_call_nor_outlives_it(site, sandbox, stubborn_ends):
    assert site.run(f"python stubborn.py & {AWAIT_READY}", sandbox).ok
    assert stubborn_ends()


def test_the_sandbox_also_ends_a_child_that_left_the_process_group(site, stubborn_ends):
    assert site.run(f"setsid python stubborn.py & {AWAIT_READY}").ok
    assert stubborn_ends()


def test_a_command_that_closes_its_output_is_still_awaited(site):
    assert site.run("exec >&- 2>&-; sleep 0.1; exit 5", "off").exit_code == 5


@either_way
def test_a_cancel_ends_the_whole_group_and_starts_nothing_more(site, sandbox, stubborn_ends):
    shell = site.shell(sandbox)
    threading.Thread(
        target=lambda: (eventually((site.worktree / "ready").exists), shell.cancel_token.set())
    ).start()
    with pytest.raises(Cancelled):
        shell.run("python stubborn.py & wait", site.worktree, timeout=60)
    assert stubborn_ends()
    with pytest.raises(Cancelled):
        shell.run("touch late", site.worktree, timeout=60)
    assert not (site.worktree / "late").exists()


@pytest.mark.parametrize("error", [LookupError, KeyboardInterrupt])
def test_an_exception_from_a_callback_ends_the_program(site, stubborn_ends, error):
    def refuse(_):
        raise error

    with pytest.raises(error):
        site.shell().program(["python", "stubborn.py"], site.worktree, stdin="", timeout=60, on_stdout=refuse)
    assert stubborn_ends()


@either_way
def test_children_die_when_vibe_is_killed(site, sandbox, stubborn_ends):
    with drive(site, sandbox, "python stubborn.py & wait") as driver:
        assert eventually((site.worktree / "ready").exists)
        os.kill(int(driver.stdout.readline()), 9)
    assert stubborn_ends()


@either_way
def test_a_program_gets_large_input_while_its_streams_are_kept_apart(site, sandbox):
    out, err, prompt = bytearray(), bytearray(), "é" * 500_000
    finished = site.shell(sandbox).program(
        ["sh", "-c", "cat; echo note >&2"],
        site.worktree,
        stdin=prompt,
        timeout=60,
        on_stdout=out.extend,
        on_stderr=err.extend,
        confined=True,
    )
    assert finished.ok is True
    assert out.decode() == prompt
    assert err == b"note\n"


def test_a_program_need_not_read_its_input(site):
    assert site.shell().program(["true"], site.worktree, stdin="x" * 10**6, timeout=60, on_stdout=print).ok


@either_way
def test_threads_share_a_shell(site, sandbox):
    shell = site.shell(sandbox)
    with ThreadPoolExecutor(6) as pool:
        said = pool.map(
            lambda number: shell.run(f"echo {number}", site.worktree, timeout=60).output, range(12)
        )
    assert list(said) == [f"{number}\n" for number in range(12)]


@pytest.mark.parametrize("filler", ["yes", "tr '\\0' x </dev/zero"], ids=["lines", "one line"])
def test_long_output_keeps_both_ends_and_names_the_full_log(site, tmp_path, filler):
    log = tmp_path / "logs/command.log"
    finished = site.run(f"echo first; {filler} | head -c 5000000; echo AssertionError", "off", log=log)
    assert finished.output.startswith("first\n")
    assert finished.output.endswith("AssertionError\n")
    assert len(finished.output) == output.SHOWN
    assert str(log) in finished.output
    assert len(log.read_text().split("\n", 1)[1]) == 5_000_000 + len("first\nAssertionError\n")


def test_500_mb_of_output_leaves_vibe_under_150_mb(site):
    with drive(site, "off", "head -c 500000000 /dev/zero; echo the end") as driver:
        *_, end, _, megabytes = driver.stdout.read().splitlines()
    assert end.endswith("the end")
    assert 0 < int(megabytes) < 150
    assert output.LOGGED < (site.cache / "log").stat().st_size < output.LOGGED + 10**6
    (site.cache / "log").unlink()


def test_no_part_of_a_secret_survives_at_the_edges_of_a_cut_log(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "Zq7" * 9)
    monkeypatch.setattr(output, "LOGGED", 100_000)
    site.run(f"yes {'Zq7' * 9} | head -n 50000 | tr '\\n' ' '", "off", log=tmp_path / "log")
    logged = (tmp_path / "log").read_text().split("\n")
    assert "left out" in logged[2]
    assert set(f"{logged[1]} {logged[3]}".split()) == {"[redacted]"}


def test_a_secret_split_over_two_reads_and_by_the_other_stream_is_redacted(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", KEY)
    script = f"printf {KEY[:9]}; sleep 0.05; echo noise >&2; sleep 0.05; echo {KEY[9:]}"
    log = tmp_path / "log"
    finished = site.shell().program(
        ["sh", "-c", script], site.worktree, stdin="", timeout=60, on_stdout=print, log=log
    )
    assert sorted(finished.output.split()) == sorted(log.read_text().split()) == ["[redacted]", "noise"]


def test_log_appends_redacted_text(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", KEY)
    site.shell().log(tmp_path / "log", f"a {KEY}\n")
    site.shell().log(tmp_path / "log", "b\n")
    assert (tmp_path / "log").read_text() == "a [redacted]\nb\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_loses_only_the_log(site):
    assert site.run("echo fine", "off", log=Path("/dev/full")).output == "fine\n"
