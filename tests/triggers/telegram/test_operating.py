"""An operator's commands in the chat, and their delivery."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.scratch import until
from vibegit.triggers.telegram import commands

pytestmark = pytest.mark.slow


def say(chat, telegram, text, **where):
    """What changed, and the bot's reply."""
    said = telegram.say(text, **where)["message"]["message_id"]
    changed = chat.poll(0)
    (reply,) = (post.text for post in telegram.posts if post.under == said)
    return changed, reply


def test_respin_restart_and_history_on_a_finished_task(shared, chat_in, telegram, agent):
    agent.script(fixer={"write": {"hello.txt": "Louder\n"}})
    repo = shared()
    repo.run(profile="trivial")
    chat = chat_in(repo)
    chat.show("t")
    (topic,), calls = telegram.topics, len(agent.calls)
    refused = {"/respin": "No change waits", "/restart": "needs a phase", "/restart biuld": "build"}
    for text, words in (refused | {"/cancle": "Did you mean cancel?", "/resume": "nothing left"}).items():
        changed, reply = say(chat, telegram, text, topic=topic)
        assert changed == [], reply
        assert words in reply, reply

    assert say(chat, telegram, "/respin Make it louder", topic=topic)[0] == ["t"]
    assert repo.report("status", "t")["status"] == "queued"
    assert len(agent.calls) == calls
    assert repo.report("resume", "t")["status"] == "ready"
    assert all(part in agent.calls[calls]["prompt"] for part in ("Make it louder", "Telegram user 11"))

    assert say(chat, telegram, "/restart vibe/t plan Think again")[0] == ["t"]
    changed, reply = say(chat, telegram, "/history", topic=topic)
    assert changed == []
    assert reply.endswith("run_queued: A new run starts at plan.")
    assert len(reply.partition("\n\n")[2].splitlines()) == min(30, len(repo.events()))
    assert "Think again" in repo.stored("run.json")


def test_a_block_is_announced_and_can_be_overruled_with_a_reason(shared, chat_in, telegram, agent):
    agent.script(fixer={"write": {"other.txt": ""}})
    repo = shared(validate=["test ! -e hello.txt"])
    assert repo.run(profile="trivial", code=3)["status"] == "blocked"
    chat = chat_in(repo)
    chat.show("t")
    status, notice = telegram.posts
    assert "/accept WHY" in notice.live

    assert "needs a reason" in say(chat, telegram, "/accept", to=notice)[1]
    assert say(chat, telegram, "/accept The check is wrong", to=notice)[0] == ["t"]

    assert "Flag: Telegram user 11 accepted a block" in status.text


def test_an_accept_does_not_count_for_a_block_that_came_while_it_was_handled(
    shared, chat_in, telegram, agent, monkeypatch
):
    agent.script(reviewer={"answer": {"verdict": "blocked", "summary": "Unsure."}})
    repo = shared()
    repo.run("--queue", profile="trivial")
    locate = commands.locate

    def locate_then_block(project, task_id):
        view = locate(project, task_id)
        repo.vibe("resume", "t", code=3)
        return view

    monkeypatch.setattr(commands, "locate", locate_then_block)

    changed, _ = say(chat_in(repo), telegram, "/accept t Whatever it is")

    assert changed == []
    assert repo.report("status", "t")["status"] == "blocked"


def test_a_task_that_runs_in_another_clone_takes_only_a_cancel(shared, chat_in, telegram, agent, scratch):
    agent.script(planner={"signal": "in", "wait": "go"})
    running = shared().start("run", "Add a greeting", "--id", "t", "--complexity", "trivial", "--json")
    agent.wait("in")
    chat = chat_in(scratch.clone("watcher"))

    changed, reply = say(chat, telegram, "/restart t plan")
    assert changed == []
    assert "being worked on" in reply
    assert "Cancel requested" in say(chat, telegram, "/cancel t")[1]

    agent.signal("go")
    assert running.wait().json["status"] == "cancelled"
    assert agent.roles == ["planner"]


def test_a_cancel_of_a_run_in_this_clone_names_who_asked(shared, chat_in, telegram, agent):
    agent.script(planner={"signal": "in", "wait": "never"})
    repo = shared()
    running = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "trivial")
    agent.wait("in")

    say(chat_in(repo), telegram, "/cancel t")

    running.wait()
    assert repo.report("status", "t")["reason"] == "Cancelled by Telegram user 11."


def test_a_command_goes_to_the_task_that_it_names_and_gets_help_if_there_is_none(shared, chat_in, telegram):
    repo = shared()
    repo.run("--queue", task="4")
    repo.run("--queue", task="42")
    chat = chat_in(repo)
    chat.show("4")
    (topic,) = telegram.topics

    for text in ("/cancel", "/cancel 421", "/start"):
        changed, reply = say(chat, telegram, text)
        assert changed == []
        assert "/restart ID PHASE" in reply
    assert say(chat, telegram, "/cancel 42", topic=topic)[0] == ["42"]
    assert repo.report("status", "4")["status"] == "queued"


def test_an_update_that_reaches_two_watchers_or_comes_again_has_its_effect_once(
    shared, chat_in, telegram, scratch
):
    repo = shared()
    repo.run("--queue")
    chats = [chat_in(repo), chat_in(scratch.clone("second"))]
    update = telegram.say("/restart t plan")

    with ThreadPoolExecutor() as pool:
        changed = list(pool.map(lambda chat: chat.poll(0), chats))
    telegram.deliver(update)

    assert sorted(changed) == [[], ["t"]]
    assert chat_in(scratch.clone("third")).poll(0) == []
    assert scratch.origin.git("log", "--format=%s", "vibe/t").count("restart: at plan") == 1
    assert sum("recorded" in post.text for post in telegram.posts) == 1
    assert telegram.pending == []


def test_a_command_waits_for_the_remote_and_outlives_a_lost_reply(shared, chat_in, telegram, scratch, told):
    repo = shared()
    repo.run("--queue")
    chat = chat_in(repo)
    telegram.say("/cancel t")
    away = scratch.origin.path.rename(scratch.folder / "away")
    assert chat.poll(0) == []
    assert len(telegram.pending) == 1

    away.rename(scratch.origin.path)
    telegram.fail("sendMessage", 502)
    assert chat.poll(0) == ["t"]
    assert telegram.pending == []
    assert [line.split()[:3] for line in told] == [["Could", "not", "fetch"], ["A", "reply", "in"]]


def test_a_rival_poller_and_closing_each_leave_the_command_to_the_next_poll(shared, chat_in, telegram, told):
    repo = shared()
    repo.run("--queue")
    first, second, third = (chat_in(repo) for _ in range(3))

    with ThreadPoolExecutor() as pool:
        ousted = pool.submit(first.poll, 50)
        poller = until(lambda: telegram.poller)
        closed = pool.submit(second.poll, 50)
        until(lambda: told and telegram.poller is not poller)
        first.close()
        second.close()
        telegram.say("/cancel t")
        assert ousted.result() == []
        assert closed.result() == []

    assert third.poll(0) == ["t"]
    assert told == ["Another program polls this Telegram bot too, so the two take turns."]


def test_a_note_reaches_a_running_task_once_though_the_watcher_dies_over_it(
    scratch, shared, chat_in, telegram, agent, monkeypatch
):
    agent.script(coder={"signal": "coding", "wait": "go", "write": {"hello.txt": "hello\n"}})
    repo = shared()
    run = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "trivial")
    agent.wait("coding")
    chat = chat_in(scratch.clone("watcher"))
    said = telegram.say("/tell t Be brief")["message"]["message_id"]

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("vibegit.triggers.telegram.index.ChatIndex.claim", die)
        chat.poll(0)
    assert chat.poll(0) == ["t"]
    agent.signal("go")

    assert run.wait().code == 0
    (reply,) = (post.text for post in telegram.posts if post.under == said)
    assert "Sent." in reply
    assert agent.prompts("reviewer")[0].count("from Telegram user 11: Be brief") == 1
