"""Gates, questions and blocks in the chat."""

import json

import pytest

from tests.support.scratch import plan
from tests.support.telegram.standin import STRANGER

pytestmark = pytest.mark.slow


@pytest.fixture
def waiting(shared, chat_in, telegram):
    """A task at the plan gate, a chat that shows it, and the gate's message."""
    repo = shared("plan")
    repo.run(profile="trivial", code=3)
    chat = chat_in(repo)
    chat.show("t")
    return repo, chat, telegram.posts[-1]


def decisions(repo):
    has_any = ".vibe/tasks/t/approvals.json" in repo.files("vibe/t")
    return json.loads(repo.stored("approvals.json")) if has_any else []


def test_a_press_approves_the_document_shown_and_runs_no_agent(waiting, telegram, agent, scratch, told):
    repo, chat, gate = waiting
    assert repo.stored("plan.md") in gate.text
    telegram.press(gate, "Approve")

    assert chat.poll(0) == ["t"]

    (decision,) = decisions(scratch.origin)
    assert decision["shown"]["content"] == repo.git("rev-parse", "vibe/t:.vibe/tasks/t/plan.md")
    assert decision["by"] == "Telegram user 11"
    assert agent.roles == ["planner"]
    assert gate.buttons == {}
    assert len(telegram.toasts) == 1
    assert telegram.pending == []
    assert told == []
    assert "recorded: approve" in telegram.posts[-1].text
    assert repo.report("resume", "t")["status"] == "ready"


def test_a_rejection_needs_a_reason_and_nothing_said_for_the_old_plan_counts_for_the_new(
    waiting, telegram, agent
):
    repo, chat, old = waiting
    approve = old.buttons["Approve"]
    telegram.say("/reject", topic=old.topic)
    telegram.press(old, "Reject")
    assert chat.poll(0) == []
    assert decisions(repo) == []
    assert telegram.find("needs a reason")
    why = telegram.find("What is wrong with it?")

    telegram.say("Say goodbye too", to=why)
    assert chat.poll(0) == ["t"]
    agent.script(planner=plan("hello", "goodbye"))
    repo.vibe("resume", "t", code=3)
    assert "Say goodbye too" in agent.prompts("planner")[1]

    telegram.say("/approve", topic=old.topic)  # before the new plan is shown
    chat.show("t")
    telegram.press(old, "Approve", data=approve)
    telegram.say("/approve", to=old)
    telegram.say("Another reason", to=why)
    assert chat.poll(0) == []
    assert sum("now waits for something else" in post.text for post in telegram.posts) == 4

    telegram.say("/approve@vibe_test_bot Fine now", topic=old.topic)
    assert chat.poll(0) == ["t"]
    rejection, approval = decisions(repo)
    assert rejection["verdict"] == "rejected"
    assert rejection["message"] == "Say goodbye too"
    assert approval["verdict"] == "approved"
    assert approval["message"] == "Fine now"


def test_a_press_does_not_count_for_a_plan_that_was_edited_in_another_clone(waiting, telegram, scratch):
    repo, chat, old = waiting
    other = scratch.clone("other")
    other.commit_on("vibe/t", {".vibe/tasks/t/plan.md": repo.stored("plan.md").replace("hello", "farewell")})
    other.git("push", "--quiet", "origin", "vibe/t")
    telegram.press(old, "Approve")

    assert chat.poll(0) == []
    assert decisions(scratch.origin) == []
    assert old.buttons == {}

    telegram.press(telegram.find("farewell"), "Approve")
    assert chat.poll(0) == ["t"]
    assert decisions(repo)[0]["shown"]["content"] == other.git("rev-parse", "vibe/t:.vibe/tasks/t/plan.md")


def test_only_an_allowed_users_own_messages_in_this_chat_count(waiting, telegram, scratch, told):
    _, chat, gate = waiting
    refs, posts = scratch.origin.git("for-each-ref"), len(telegram.posts)
    telegram.press(gate, "Approve", by=STRANGER)
    telegram.press(gate, "", data="approve:t")
    telegram.say("/approve", to=gate, by=STRANGER)
    telegram.say("/approve", to=gate, sender_chat={"id": -5})
    telegram.say("/approve", to=gate, forward_origin={"type": "user"})
    telegram.say("/approve", to=gate, kind="edited_message")
    telegram.say("/approve@another_bot", to=gate)
    telegram.say("/approve t", chat={"id": -77})
    telegram.say("I would /approve that", topic=gate.topic)

    assert chat.poll(0) == []

    assert scratch.origin.git("for-each-ref") == refs
    assert len(telegram.posts) == posts
    assert len(telegram.toasts) == 2
    assert telegram.pending == []
    assert "Ignored a command from Telegram user 11 in chat -77." in told


def test_a_long_diff_goes_whole_as_a_file_with_the_buttons(shared, chat_in, telegram, agent):
    agent.script(coder={"write": {"long.txt": "".join(f"line {n} 🙂\n" for n in range(900))}})
    repo = shared("merge")
    repo.run("--merge", profile="trivial", code=3)
    chat = chat_in(repo)
    chat.show("t")
    gate = telegram.posts[-1]
    assert repo.vibe("diff", "t").out in gate.file
    assert "An approval merges it" in gate.live

    telegram.say("/approve", to=gate)

    assert chat.poll(0) == ["t"]
    assert gate.buttons == {}
    assert repo.report("resume", "t")["status"] == "done"


def test_a_reply_answers_the_question_that_it_is_to(shared, chat_in, telegram, agent):
    telegram.forum = False
    agent.script(planner=[{"answer": {"question": text}} for text in ("Which language?", "How formal?")])
    repo = shared()
    repo.run(profile="trivial", code=3)
    chat = chat_in(repo)
    chat.show("t")
    status, first = telegram.posts
    telegram.say("Hm, let me think", to=status)
    telegram.say("French", to=first)
    assert chat.poll(0) == ["t"]
    repo.vibe("resume", "t", code=3)
    chat.show("t")

    telegram.say("No, Dutch", to=first)
    telegram.say("/resume", to=status)
    assert chat.poll(0) == []
    telegram.say("/answer t is for terse", to=status)
    assert chat.poll(0) == ["t"]

    answers = [event["message"] for event in repo.events() if event["kind"] == "question_answered"]
    assert answers == ["French", "t is for terse"]
