"""A machine on which no sandbox starts: the refusal, and the question on a terminal."""

import os
import pty
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.scratch import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="breaks bubblewrap")

QUESTION = "[y/N]"


@pytest.fixture
def repo(scratch, tmp_path, monkeypatch):
    broken = tmp_path / "bin/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{broken.parent}:{os.environ['PATH']}")
    return scratch.repo(security={"sandbox": "auto"})


class Terminal:
    """`vibe run` on a real pseudo-terminal."""

    def __init__(self, repo, task="t", **env):
        self._keyboard, terminal = pty.openpty()
        os.set_blocking(self._keyboard, False)
        self._shown = b""
        self.process = subprocess.Popen(
            ["vibe", "run", "Greet", "--id", task, "--complexity", "trivial"],
            cwd=repo.path,
            env={**os.environ, "TERM": "xterm", **env},
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        )
        os.close(terminal)

    @property
    def screen(self):
        with suppress(OSError):  # nothing more for now, or the other end is closed
            while piece := os.read(self._keyboard, 65_536):
                self._shown += piece
        return self._shown.decode(errors="replace")

    def wait_for_question(self, times=1):
        until(lambda: self.screen.count(QUESTION) >= times, "the question")

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def finish(self):
        try:
            until(lambda: self.screen is not None and self.process.poll() is not None, "the exit")
        finally:
            self.process.kill()
        self.last_screen = self.screen
        os.close(self._keyboard)
        return self.process.wait()


def answer(repo, keys):
    terminal = Terminal(repo, "asked")
    terminal.wait_for_question()
    terminal.type(keys)
    terminal.finish()
    return terminal


def test_a_run_is_refused_before_anything_is_spent_or_stored(repo, agent):
    ran = repo.vibe("run", "Greet", code=2)

    assert "No permissions to create new namespace" in ran.err
    assert agent.calls == []
    assert repo.git("branch", "--list", "vibe/*") == ""


def test_a_yes_on_standard_input_is_no_answer(repo):
    assert QUESTION not in repo.vibe("run", "Greet", code=2, stdin=b"y\n").err


def test_off_needs_no_sandbox_even_when_unattended(repo):
    repo.configure(security={"sandbox": "off"})

    assert repo.run(profile="trivial", env={"CI": "true"})["status"] == "ready"


def test_the_demo_needs_no_sandbox(repo, tmp_path):
    repo.vibe("demo", tmp_path / "demo")

    assert "slugify" in subprocess.check_output(
        ["git", "log", "-1", "main"], cwd=tmp_path / "demo", text=True
    )


def test_a_yes_runs_the_task_and_holds_for_other_repositories(repo, scratch):
    assert answer(repo, "y\n").process.returncode == 0

    later = Terminal(scratch.repo(name="other", security={"sandbox": "auto"}))

    assert later.finish() == 0
    assert QUESTION not in later.last_screen
    assert "unconfined" in later.last_screen


def test_live_progress_pauses_while_the_question_is_open(repo):
    terminal = Terminal(repo)
    terminal.wait_for_question()
    terminal.type("what\n")
    terminal.wait_for_question(times=2)
    terminal.type("yes\n")
    terminal.finish()

    before, between, after = terminal.last_screen.split(QUESTION)
    hide_cursor, show_cursor = "\x1b[?25l", "\x1b[?25h"
    assert before.rindex(show_cursor) > before.rindex(hide_cursor)
    assert between.strip() == "what"
    assert hide_cursor in after


def test_a_yes_holds_neither_unattended_nor_where_the_sandbox_is_required(repo):
    answer(repo, "y\n")

    assert "An unattended run requires it" in repo.vibe("run", "Greet", code=2, env={"CI": "true"}).err
    repo.configure(security={"sandbox": "required"})
    assert "The config requires it" in repo.vibe("run", "Greet", code=2).err


def test_the_line_that_takes_a_yes_back_works(repo):
    answer(repo, "y\n")
    told = repo.vibe("run", "Greet", "--complexity", "trivial").err
    line = told.partition("To take your answer back: ")[2].splitlines()[0]

    subprocess.run(shlex.split(line), check=True)

    repo.vibe("run", "Greet again", code=2)


def test_enter_means_no_and_is_remembered(repo, agent):
    assert answer(repo, "\n").process.returncode == 2

    later = Terminal(repo)

    assert later.finish() == 2
    assert QUESTION not in later.last_screen
    assert "To take your answer back" in later.last_screen
    assert agent.calls == []


def test_ctrl_c_at_the_question_stops_the_run_and_is_no_answer(repo, agent):
    terminal = Terminal(repo)
    terminal.wait_for_question()

    terminal.process.send_signal(signal.SIGINT)

    assert terminal.finish() == 4
    assert agent.calls == []
    assert "You chose" not in repo.vibe("run", "Greet", code=2).err


def test_a_job_with_a_terminal_is_not_asked(repo):
    terminal = Terminal(repo, CI="true")

    assert terminal.finish() == 2
    assert QUESTION not in terminal.last_screen


def sandbox_finding(repo, code):
    findings = repo.report("doctor", code=code)
    return next(finding for finding in findings if finding["topic"] == "sandbox")


def test_doctor_calls_it_a_problem_until_the_user_agrees(repo):
    assert sandbox_finding(repo, code=1)["level"] == "problem"

    answer(repo, "y\n")

    assert sandbox_finding(repo, code=0)["level"] == "warning"
