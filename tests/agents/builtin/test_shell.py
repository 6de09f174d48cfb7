"""The agent's shell."""

import threading

import pytest

from tests.support.model_server import use
from vibegit.errors import Cancelled


def test_a_command_runs_in_the_worktree_and_reports_its_exit_code(rig):
    rig.put("file", "content\n")
    assert (
        rig.tool("shell", command="cat file; echo $VIBE_ROLE >&2; exit 3") == "content\ncoder\n[exit code 3]"
    )


def test_a_command_that_outlasts_the_limit_gives_its_partial_output(rig):
    rig.serve(use("shell", command="echo started; sleep 60", timeout_secs=999), "Done.")
    rig.ask(command_timeout_secs=1)
    assert rig.requests[-1].last == "started\n[ended after 1 seconds]"


def test_long_output_fits_a_small_window_and_is_whole_in_the_log(rig):
    rig.serve(use("shell", command="seq 100000; echo FAILED"), "Done.").ask(
        provider={"context_window": 8_000}
    )
    result = rig.requests[-1].last
    assert len(result) <= 4_000
    assert result.startswith("1\n2\n")
    assert result.endswith("FAILED\n[exit code 0]")
    assert "\n54321\n" in rig.log.read_text()


def test_a_command_that_cannot_be_passed_to_a_shell_is_explained(rig):
    assert "NUL character" in rig.tool("shell", command="echo \0")


def test_after_a_cancel_no_further_call_is_run(rig):
    rig.cancel_token = threading.Event()
    rig.serve([use("write", path="a", content=""), use("shell", command="touch b")])
    with pytest.raises(Cancelled):
        rig.ask(spend=lambda usage: rig.cancel_token.set())
    assert not list(rig.worktree.iterdir())
