"""Works out which task a message or a press is for, and what it asks."""

from collections.abc import Collection, Mapping

from vibegit.flow.commands import Verb
from vibegit.forges.commands import SlashCommand
from vibegit.models import Frozen
from vibegit.tasks.waits import Wait
from vibegit.telegram.records import Binding, Press, TextMessage
from vibegit.triggers.telegram import messages
from vibegit.triggers.telegram.index import IndexEntry, Posts

_FREE_TEXT = (Verb.ANSWER, Verb.REJECT, Verb.ACCEPT)


class ChatRequest(Frozen):
    task_id: str
    command: SlashCommand
    said: Press | TextMessage
    posts: Posts
    """What the chat holds of the task."""

    @property
    def key(self) -> str:
        """Not the update's id, since those start anew."""
        said = self.said
        return f"telegram-press-{said.query}" if isinstance(said, Press) else f"telegram-{said.message}"

    @property
    def by(self) -> str:
        return f"Telegram user {self.said.user}"

    def answers(self, wait: Wait) -> bool:
        """A button names its wait. Words must follow that wait's notice, and not reply to an earlier one."""
        said, notice = self.said, self.posts.notice
        if isinstance(said, Press):
            return said.binding == Binding.of(said.binding.verb, self.task_id, wait.key)
        if notice is None or notice.key != wait.key or said.message < notice.message:
            return False
        if said.command is None and self.command.verb is Verb.ANSWER:
            return said.to == notice.message  # any other plain words are talk
        return said.to is None or said.to == self.posts.status or said.to >= notice.message


def request_in(
    said: Press | TextMessage, entries: Mapping[str, IndexEntry], tasks: Collection[str]
) -> ChatRequest | None:
    """None if it is for no task."""
    if isinstance(said, Press):
        task_id, command = (
            next(filter(said.binding.is_for, tasks), None),
            SlashCommand(word=said.binding.verb),
        )
    else:
        task_id, command = _addressed(said, entries, tasks)
    if task_id is None or task_id not in tasks:
        return None
    posts = entries[task_id].posts if task_id in entries else Posts()
    return ChatRequest(task_id=task_id, command=command, said=said, posts=posts)


def _addressed(
    said: TextMessage, entries: Mapping[str, IndexEntry], tasks: Collection[str]
) -> tuple[str | None, SlashCommand]:
    in_topic = (task for task, entry in entries.items() if said.topic and entry.posts.topic == said.topic)
    here = messages.task_in(said.quoted) or next(in_topic, None)
    if (command := said.command) is None:
        verb = Verb.REJECT if here and messages.asks_why(here, said.quoted) else Verb.ANSWER
        return here, SlashCommand(word=verb, argument=said.text)
    first, *rest = command.argument.split(maxsplit=1) or [""]
    # In a task's thread, the answer "42" is no task's id, but `/cancel 42` must not cancel another.
    if (named := first.removeprefix("vibe/")) in tasks and not (here and command.verb in _FREE_TEXT):
        return named, command.but(argument="".join(rest))
    return here, command
