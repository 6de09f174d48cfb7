"""Whole runs with a model that rambles, or talks of work without doing it."""

import pytest

from tests.support.model_server import Failure, ModelServer, use

DONE = {"status": "done"}
EDIT = use("edit", path="README.md", old_string="libary", new_string="library")
RAMBLE = (
    '{"question": "Which file?"}\n' + "Then again, there is only the README, so it must be that one. " * 8
)


def run(scratch, *replies, code=0):
    """The coder's requests, and the repository."""

    def model(request):
        return replies[request.step - 1] if request.role == "coder" else {"verdict": "approved"}

    with ModelServer(model) as server:
        repo = scratch.repo(
            {"README.md": "A libary.\n"},
            model="local/weak",
            providers={"local": {"kind": "openai", "base_url": server.url}},
            pipeline={"max_subtask_attempts": 1},
        )
        ran = repo.vibe("run", "Fix the typo in README.md", "--id", "t", code=code)
    return [request for request in server.requests if request.role == "coder"], repo, ran.out + ran.err


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (DONE, "git sees no changed file"),
        (
            'I will call {"name": "edit", "arguments": {"path": "README.md"}}',
            "go on with it by calling your tools",
        ),
    ],
    ids=["done", "call as text"],
)
def test_a_coder_that_only_talks_is_told_to_act_in_the_same_conversation(scratch, reply, told):
    requests, repo, _ = run(scratch, reply, EDIT, DONE)

    assert told in requests[1].last
    assert len(requests) == 3
    assert repo.show("vibe/t", "README.md") == "A library."


def test_the_first_message_ends_by_asking_for_the_work(scratch):
    requests, _, _ = run(scratch, EDIT, DONE)

    assert requests[0].prompt.rpartition("</answer_format>")[2].startswith("\n\nNow do the job")


@pytest.mark.parametrize("status", ["done", "unchanged"])
def test_a_coder_that_still_changes_nothing_fails(scratch, status):
    requests, _, said = run(scratch, DONE, {"status": status}, code=1)

    assert len(requests) == 2
    assert "said done, but changed no file" in said


def test_a_question_from_the_middle_of_a_reply_never_stops_the_run_for_a_person(scratch):
    _, _, said = run(scratch, RAMBLE, RAMBLE, code=1)

    assert "inconclusive" in said


@pytest.mark.parametrize("status", ["done", "unchanged"])
def test_a_pause_after_being_told_neither_excuses_a_coder_nor_has_it_told_again(scratch, status):
    replies = [DONE, Failure(503, "Overloaded"), {"status": status}, DONE]

    def model(request):
        return replies.pop(0) if request.role == "coder" else {"verdict": "approved"}

    with ModelServer(model) as server:
        repo = scratch.repo(
            {"README.md": "A libary.\n"},
            model="local/weak",
            providers={"local": {"kind": "openai", "base_url": server.url, "max_retries": 0}},
            pipeline={"max_subtask_attempts": 1},
        )
        repo.vibe("run", "Fix the typo in README.md", "--id", "t", code=None)
        ran = repo.vibe("resume", "t", code=1)

    assert "said done, but changed no file" in ran.out + ran.err
    assert replies == [DONE]
