"""`vibe ui` as a process, with and without a terminal."""

import re
import signal

from tests.support.scratch import until
from tests.support.terminal import on_a_terminal


def test_without_a_terminal_it_says_what_to_use(scratch):
    ran = scratch.repo().vibe("ui", code=2)

    assert ran.out == ""
    assert "needs a terminal" in ran.err
    assert "vibe list --json" in ran.err


def test_no_colour_is_sent_under_no_color_and_a_signal_stops_the_run_cleanly(scratch, agent):
    repo = scratch.repo()
    agent.script(planner={"signal": "planning", "wait": "never"})
    repo.run("--queue", profile="trivial")

    with on_a_terminal(repo, "ui", NO_COLOR="1") as (process, output, press):
        until(lambda: "resume" in output())
        press("r")
        until(lambda: "Resume t?" in output())
        press("\r")
        until(lambda: output() and (agent.folder / "planning").exists())
        process.send_signal(signal.SIGTERM)
        until(lambda: output() and process.poll() is not None)

        assert process.returncode == 0
        assert "vibe resume t" in output()
        codes = {int(code) for found in re.findall(r"\x1b\[([\d;]+)m", output()) for code in found.split(";")}
        assert codes <= {*range(30), 39, 49}
    assert repo.report("status", "t")["reason"] == "The dashboard was closed."


def test_a_fetch_that_hangs_gets_no_keyboard_and_does_not_delay_quitting(scratch, agent):
    repo = scratch.repo()
    seen, go = scratch.folder / "prompts", scratch.folder / "go"
    wait = f"for _ in $(seq 900); do [ -e {go} ] || sleep 0.1; done"
    repo.git("remote", "add", "origin", scratch.folder)
    repo.git("config", "remote.origin.uploadpack", f"echo $GIT_TERMINAL_PROMPT > {seen}; {wait}; false")

    with on_a_terminal(repo, "ui") as (process, output, press):
        until(lambda: "No tasks yet" in output() and seen.exists() and seen.read_text())
        press("q")
        until(lambda: output() and process.poll() is not None)
        go.touch()

    assert process.returncode == 0
    assert seen.read_text() == "0\n"
