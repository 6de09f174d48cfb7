"""The Telegram client, against the stand-in."""

import logging
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.scratch import until
from tests.support.telegram.standin import CHAT, DROP, MAINTAINER, TOKEN
from vibegit.errors import ConfigError
from vibegit.flow.commands import Verb
from vibegit.forges.commands import SlashCommand
from vibegit.forges.errors import ForgeError, NotFound, TokenRejected, Unavailable
from vibegit.telegram.api import PollConflict
from vibegit.telegram.bot import Bot
from vibegit.telegram.records import Binding, Destination, Text

SECRET = TOKEN.partition(":")[2]
HELLO = Text(own="Hello")


@pytest.fixture
def bot(telegram):
    with closing(Bot(telegram.env, CHAT, [MAINTAINER])) as bot:
        yield bot


def test_foreign_text_is_never_live_and_never_too_long(bot, telegram):
    @settings(max_examples=40)
    @given(
        st.text("🙂é<b>*_`@/\\", min_size=1, max_size=9),
        st.sampled_from([1, 455, 2_044, 5_000]),
        st.booleans(),
    )
    def holds(piece, times, whole):
        text = Text(own="Own 🙂", foreign=piece * times)
        sent = telegram.messages[bot.send(text, Destination(), file="t.txt" if whole else "")]
        assert sent.live == "Own 🙂\n\n"
        assert str(text).startswith(sent.text.removesuffix("…"))
        assert not whole or (sent.file or sent.text).strip() == str(text)

    holds()
    assert {method for method, _ in telegram.calls} == {"sendMessage", "sendDocument"}


@pytest.mark.parametrize(
    ("status", "kind", "named"),
    [
        (502, Unavailable, "502"),
        (DROP, Unavailable, "Telegram"),
        (404, ForgeError, "TELEGRAM_API_URL"),
        (200, ForgeError, "200"),
    ],
)
def test_a_failed_send_is_not_repeated_and_no_log_or_error_holds_the_token(
    bot, telegram, caplog, status, kind, named
):
    caplog.set_level(logging.DEBUG)
    telegram.fail("sendMessage", status)

    with pytest.raises(kind, match=named) as caught:
        bot.send(HELLO, Destination())
    bot.has_topics()

    assert [method for method, _ in telegram.calls] == ["sendMessage", "getChat"]
    assert "/getChat" in caplog.text
    assert SECRET not in caplog.text + "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


def test_a_closed_port_is_an_outage(telegram):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Unavailable):
            Bot(telegram.env | {"TELEGRAM_API_URL": address}, CHAT, []).poll(0)


def test_a_proxy_is_used_unless_the_address_is_exempt(telegram):
    through = {"TELEGRAM_API_URL": "http://bots.invalid", "HTTP_PROXY": telegram.url.removeprefix("http://")}
    exempt = {"http_proxy": "http://proxy.invalid", "NO_PROXY": "127.0.0.1"}
    for variables in (through, exempt):
        with closing(Bot(telegram.env | variables, CHAT, [])) as bot:
            assert bot.has_topics()


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"TELEGRAM_BOT_TOKEN": " "}, "no_token"),
        ({"TELEGRAM_BOT_TOKEN": f"{TOKEN}/x"}, "bad_token"),
        ({"TELEGRAM_API_URL": "bots.invalid"}, "not_http"),
        ({"TELEGRAM_API_URL": "http://[::"}, "bad_address"),
        ({"http_proxy": "gopher://proxy.invalid"}, "bad_address"),
    ],
)
def test_a_wrong_variable_is_refused_without_showing_the_token(telegram, variables, code):
    with pytest.raises(ConfigError) as caught:
        Bot(telegram.env | variables, CHAT, [])
    assert caught.value.code == code
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("trouble", "remedy"),
    [
        ({"blocked": True}, "/start"),
        ({"moved_to": -1009}, "chat = -1009"),
        ({"webhook": True}, "deleteWebhook"),
    ],
)
def test_a_refusal_names_its_remedy(bot, telegram, trouble, remedy):
    vars(telegram).update(trouble)
    with pytest.raises(ForgeError, match=remedy):
        bot.poll(0)
        bot.send(HELLO, Destination())


def test_a_wrong_token_is_rejected(telegram):
    with pytest.raises(TokenRejected):
        Bot(telegram.env | {"TELEGRAM_BOT_TOKEN": "1:other"}, CHAT, []).has_topics()


def test_a_wrong_chat_is_not_found(telegram):
    with pytest.raises(NotFound):
        Bot(telegram.env, 5, []).has_topics()


def test_a_short_rate_limit_is_waited_out(bot, telegram):
    telegram.fail("sendDocument", 429, retry_after=1)
    bot.send(Text(own="Long", foreign="x" * 5_000), Destination(), file="t.txt")
    assert [len(post.file) for post in telegram.posts] == [5_007]


def test_a_long_rate_limit_says_when_it_lifts(bot, telegram):
    telegram.fail("sendMessage", 429, retry_after=600)
    with pytest.raises(Unavailable) as caught:
        bot.send(HELLO, Destination())
    assert caught.value.until > datetime.now(UTC) + timedelta(seconds=300)


def test_a_repeated_edit_and_a_late_answer_are_not_errors(bot, telegram):
    message = telegram.messages[
        bot.send(HELLO, Destination(), [Binding.of(Verb.APPROVE, "t" * 64, "content")])
    ]
    telegram.press(message, "Approve")
    (press,) = bot.poll(0).each
    telegram.now += 100

    bot.answer(press.query)
    for _ in range(2):
        bot.remove_buttons(message.id)
        bot.edit(message.id, HELLO)

    assert press.binding == Binding.of(Verb.APPROVE, "t" * 64, "content")
    assert telegram.toasts == {}
    assert message.buttons == {}


def test_updates_come_until_confirmed_even_if_their_ids_start_anew(bot, telegram):
    telegram.allowed_updates = ["poll"]  # what an earlier program asked for
    bot.poll(0)
    telegram.deliver({"message": {"of": "an unknown shape"}})
    telegram.say("/history")
    batch = bot.poll(0)
    assert len(batch.each) == 1
    assert bot.poll(0) == batch

    bot.confirm(batch.offset)
    assert bot.poll(0).each == ()

    telegram.update_ids = iter([3])
    telegram.say("/cancel")
    assert [event.command.verb for event in bot.poll(0).each] == [Verb.CANCEL]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/Restart@Vibe_Test_Bot plan\nand more", SlashCommand(word="restart", argument="plan\nand more")),
        ("/approve.", SlashCommand(word="approve")),
        ("/reject: trop long, ça", SlashCommand(word="reject", argument="trop long, ça")),
        ("/usr/bin is a folder", None),
        ("say /cancel", None),
    ],
)
def test_a_command_starts_its_message(bot, telegram, text, command):
    telegram.say(text)
    assert [event.command for event in bot.poll(0).each] == ([command] if command else [])


def test_a_quoted_command_is_ignored(bot, telegram):
    telegram.say("/cancel", entities=[{"type": kind, "offset": 0} for kind in ("blockquote", "bot_command")])
    assert bot.poll(0).each == ()


def test_a_second_poll_ends_the_first(bot, telegram):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(bot.poll, 50)
        until(lambda: telegram.poller)
        bot.poll(0)
        assert isinstance(first.exception(), PollConflict)
