"""The Bot API's methods, with their limits and their refusals. Each is called with the stand-in's lock held."""

from tests.support.telegram.standin import BOT, CHAT


class Refused(Exception):
    def __init__(self, description, status=400, **parameters):
        self.status, self.description, self.parameters = status, description, parameters


def get_chat(telegram, body):
    if telegram.moved_to:
        raise Refused("group chat was upgraded to a supergroup chat", migrate_to_chat_id=telegram.moved_to)
    if body["chat_id"] != CHAT:
        raise Refused("chat not found")
    if telegram.blocked:
        raise Refused("bot was kicked from the supergroup chat", 403)
    return {"id": CHAT, "type": "supergroup"} | ({"is_forum": True} if telegram.forum else {})


def create_topic(telegram, body):
    if not get_chat(telegram, body).get("is_forum"):
        raise Refused("the chat is not a forum")
    if not telegram.may_open_topics:
        raise Refused("not enough rights to create a topic")
    _check(telegram, 1 <= _units(body["name"]) <= 128, "TOPIC_TITLE_INVALID")
    return {"message_thread_id": telegram.add(BOT["id"], opens=body["name"]).id, "name": body["name"]}


def send(telegram, body):
    get_chat(telegram, body)
    topic, reply = body.get("message_thread_id"), body.get("reply_parameters", {})
    if topic and topic not in telegram.topics:
        raise Refused("message thread not found")
    under = reply.get("message_id") if reply.get("message_id") in telegram.messages else None
    if reply and not under and not reply.get("allow_sending_without_reply"):
        raise Refused("message to be replied not found")
    content = _content(telegram, body) | {"file": body.get("document"), "buttons": _buttons(telegram, body)}
    return telegram.shape(telegram.add(BOT["id"], topic=topic, under=under, **content))


def edit(telegram, body):
    """Buttons that are not given again are removed."""
    get_chat(telegram, body)
    if (message := telegram.messages.get(body["message_id"])) is None:
        raise Refused("message to edit not found")
    _check(telegram, message.sender == BOT["id"], "message can't be edited")
    changes = (_content(telegram, body) if "text" in body else {}) | {"buttons": _buttons(telegram, body)}
    if all(getattr(message, name) == value for name, value in changes.items()):
        raise Refused("message is not modified: specified new message content and reply markup are the same")
    vars(message).update(changes)
    return telegram.shape(message)


def answer_query(telegram, body):
    query = body["callback_query_id"]
    if query in telegram.toasts or telegram.now - telegram.presses[query] > 15:
        raise Refused("query is too old and response timeout expired or query ID is invalid")
    _check(telegram, _units(body.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
    telegram.toasts[query] = body.get("text", "")
    return True


def get_updates(telegram, body):
    if telegram.webhook:
        raise Refused("can't use getUpdates method while webhook is active; use deleteWebhook", 409)
    _check(telegram, 1 <= body.get("limit", 100) <= 100, "invalid limit")
    telegram.allowed_updates = body.get("allowed_updates", telegram.allowed_updates)
    telegram.pending = [
        (lapse, update)
        for lapse, update in telegram.pending
        if update["update_id"] >= body.get("offset", 0) and telegram.now <= lapse
    ]
    telegram.poller = me = object()
    telegram.lock.notify_all()
    telegram.lock.wait_for(
        lambda: telegram.pending or telegram.poller is not me, min(body.get("timeout", 0), 50)
    )
    if telegram.poller is not me:
        raise Refused("terminated by other getUpdates request", 409)
    telegram.poller = None
    return [update for _, update in telegram.pending[: body.get("limit", 100)]]


def _content(telegram, body):
    name, limit = ("caption", 1_024) if "document" in body else ("text", 4_096)
    text, entities = (
        body[name].strip(),
        body.get("caption_entities" if "document" in body else "entities", []),
    )
    _check(telegram, 1 <= _units(text) <= limit, "message is empty or too long")
    _check(telegram, "parse_mode" not in body, "the stand-in parses no markup")
    inside = all(
        0 <= entity["offset"] < entity["offset"] + entity["length"] <= _units(text) for entity in entities
    )
    _check(telegram, inside, "entity ends after the end of the text")
    return {"text": text, "entities": entities}


def _buttons(telegram, body):
    rows = body.get("reply_markup", {}).get("inline_keyboard", [])
    buttons = {key["text"]: key["callback_data"] for row in rows for key in row}
    _check(telegram, all(len(row) <= 8 for row in rows), "reply markup is too long")
    _check(telegram, all(1 <= len(data.encode()) <= 64 for data in buttons.values()), "BUTTON_DATA_INVALID")
    return buttons


def _check(telegram, holds, description):
    """For what no client should ever send: it fails the test, even if the client gets over the refusal."""
    if not holds:
        telegram.violations.append(description)
        raise Refused(description)


def _units(text):
    return len(text.encode("utf-16-le")) // 2


METHODS = {
    "getMe": lambda _telegram, _body: BOT,
    "getChat": get_chat,
    "createForumTopic": create_topic,
    "sendMessage": send,
    "sendDocument": send,
    "editMessageText": edit,
    "editMessageReplyMarkup": edit,
    "answerCallbackQuery": answer_query,
    "getUpdates": get_updates,
}
