"""The tool loop, which hands over to a fresh conversation when the context window fills."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vibegit.agents.builtin import nudges
from vibegit.agents.builtin.client import ImagesRefused, ModelClient, WindowFull
from vibegit.agents.builtin.limits import Repeats, UselessReplies
from vibegit.agents.builtin.messages import (
    CHARS_PER_TOKEN,
    Ending,
    Entry,
    ModelRequest,
    Reply,
    Result,
    Results,
    ToolCall,
    UserMessage,
)
from vibegit.agents.builtin.patience import Unavailable
from vibegit.agents.builtin.retell import retold
from vibegit.agents.builtin.tools.base import ToolContext
from vibegit.agents.builtin.tools.toolbox import Toolbox
from vibegit.agents.call import Call
from vibegit.agents.transcript import record
from vibegit.errors import AgentError, ProviderRefused
from vibegit.text import clip, count, one_line

MAX_HANDOVERS = 5


class BuiltinAgent:
    """A conversation with a model API. Its history only ever grows, until a handover starts a new one."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._client = ModelClient(call)
        self._stand_ins = [call.fallback, replace(call, fallback=None)] if call.fallback else []
        """Who takes over, in turn. The first model was only waited for briefly, so it gets another chance."""
        self._context = ToolContext(call, self._client.deadline, self._client.window)
        self._toolbox = Toolbox(self._context)
        self._useless, self._repeats = UselessReplies(call.model), Repeats(call.model)
        self._history: list[Entry] = []
        self._job = self._follow_up = self._answer = ""
        self._opening = self._earlier = ""
        """The first message, and the steps after it that other models took."""
        self._steps = self._handovers = 0
        self._tokens = 0
        """The size of the history: as the server counted it up to the last reply, estimated from there."""

    def ask(self, message: str) -> str:
        self._add_message(message.strip() or "Go on.")
        while True:
            out_of_steps = self._steps >= self._call.max_steps
            reply = self._next_reply_of_any_model(out_of_steps)
            self._steps += 1
            if reply.ending is Ending.DONE and reply.text.strip() and not reply.calls:
                self._answer = reply.text
                return reply.text
            if out_of_steps:
                raise AgentError(
                    f"{self._call.model} used all {count(self._call.max_steps, 'step')} and gave no answer.",
                    f"Split the task, or raise max_steps for the role {self._call.role}.",
                )
            self._respond(reply)

    def close(self) -> None:
        self._toolbox.close()

    def _add_message(self, message: str) -> None:
        if self._job:
            earlier = clip(self._answer, self._client.window.tool_chars)
            self._follow_up = f"\n<your_earlier_reply>\n{earlier}\n</your_earlier_reply>\n\n{message}"
            self._useless = UselessReplies(self._call.model)
            self._say(UserMessage(message))
        else:
            self._job = self._opening = message
            record(self._call, f"instructions for {self._call.model}", self._call.instructions)
            self._say(UserMessage(message, self._call.images))

    def _next_reply_of_any_model(self, must_answer: bool) -> Reply:
        while True:
            try:
                return self._next_reply(must_answer)
            except (Unavailable, ProviderRefused) as error:
                # A wrong set-up of the first model is for the user to mend, not for a fallback to hide.
                is_set_up = isinstance(error, ProviderRefused) and self._call.fallback
                if is_set_up or not self._stand_ins:
                    raise
                self._switch_to(self._stand_ins.pop(0), str(error))

    def _switch_to(self, call: Call, reason: str) -> None:
        record(call, f"{call.model} takes over", reason)
        call.shell.warn(f"{one_line(reason, 600)} The {call.role} goes on with {call.model}.")
        self._call, self._client = call, ModelClient(call, self._client.deadline)
        window = self._context.window = self._client.window
        self._useless, self._repeats = UselessReplies(call.model), Repeats(call.model)
        self._earlier += retold(self._history[1:])
        opening = self._opening
        if self._earlier:
            room = max(window.for_history * CHARS_PER_TOKEN * 2 // 3 - len(opening), window.tool_chars)
            steps = clip(self._earlier, room, head=0.2)
            opening += f"\n\n<earlier_steps>\n{nudges.TAKE_OVER}\n{steps}</earlier_steps>"
        self._history, self._tokens = [], 0
        self._append(UserMessage(opening, call.images))

    def _next_reply(self, must_answer: bool) -> Reply:
        if self._nearly_full():
            self._hand_over()
        while True:
            closing = (UserMessage(nudges.LAST_CHANCE),) if must_answer else ()
            try:
                reply = self._client.complete(self._request(*closing, must_answer=must_answer))
            except WindowFull as full:
                self._make_room(full)
                continue
            except ImagesRefused as refused:
                # No reply has followed the images, so nothing that is cached or signed changes.
                self._history.pop()
                self._say(UserMessage(nudges.NO_IMAGES.format(reason=refused)))
                continue
            self._history += [*closing, reply]
            self._tokens = self._client.tokens
            return reply

    def _respond(self, reply: Reply) -> None:
        self._useless.note(reply)
        if reply.calls:
            results = [self._run(call, reply.ending) for call in reply.calls]
            self._repeats.note(results)
            if self._repeats.needs_warning:
                results[-1] = replace(results[-1], text=results[-1].text + nudges.REPEATED)
            self._append(Results(tuple(results)))
            self._show_images()
        elif reply.ending is Ending.CUT:
            self._say(UserMessage(nudges.CUT_TEXT))
        elif reply.ending is not Ending.PAUSED or not reply.echo:
            self._say(UserMessage(nudges.EMPTY))

    def _show_images(self) -> None:
        """In a message of their own, since Chat Completions takes none in a tool's result."""
        images, self._context.images = self._context.images, {}
        if images:
            self._say(UserMessage(nudges.IMAGES.format(paths=", ".join(images)), tuple(images.values())))

    def _run(self, call: ToolCall, ending: Ending) -> Result:
        if call.arguments is not None:
            return self._toolbox.run(call, call.arguments)
        note = nudges.CUT_CALL if ending is Ending.CUT else nudges.BROKEN_CALL
        record(self._call, f"{call.name}, not run", note)
        return Result(call, note, failed=True)

    def _nearly_full(self) -> bool:
        """False if a handover would free too little to be worth its cost: the server may still accept."""
        window = self._client.window
        freed = sum(entry.chars for entry in self._history[1:]) // CHARS_PER_TOKEN
        return self._tokens > window.for_history and freed > window.size // 8

    def _make_room(self, full: WindowFull) -> None:
        if len(self._history) > 1:
            self._hand_over()
        elif not self._client.window.halve_cap():
            raise ProviderRefused(
                f"The prompt for the {self._call.role} does not fit in {self._call.model}: {full}",
                "Use a model with a larger context window, or start your server with one.",
            ) from full

    def _hand_over(self) -> None:
        if self._handovers == MAX_HANDOVERS:
            raise AgentError(
                f"{self._call.model} filled its context window {MAX_HANDOVERS + 1} times without finishing.",
                "Split the task, or use a model with a larger context window.",
            )
        self._handovers += 1
        record(self._call, f"handover {self._handovers} of {MAX_HANDOVERS}")
        handover = _write_handover(self._client, self._request())
        self._history, self._tokens, self._repeats = [], 0, Repeats(self._call.model)
        opening = f"{self._job}\n\n<handover>\n{nudges.RESUME}\n{handover}</handover>\n{self._follow_up}"
        self._opening, self._earlier = opening, ""
        self._say(UserMessage(opening, self._call.images))

    def _request(self, *closing: UserMessage, must_answer: bool = False) -> ModelRequest:
        history = (*self._history, *closing)
        return ModelRequest(self._call.instructions.strip(), self._toolbox.specs, history, must_answer)

    def _say(self, message: UserMessage) -> None:
        record(self._call, "vibe", message.text)
        self._append(message)

    def _append(self, entry: Entry) -> None:
        self._history.append(entry)
        self._tokens += entry.chars // CHARS_PER_TOKEN


def _write_handover(client: ModelClient, request: ModelRequest) -> str:
    """The model's own note, if it can still write one, and a list of its tool calls."""
    limit = client.window.tool_chars
    sections = {
        "your_note": clip(_note(client, request).strip(), limit),
        "your_latest_calls": clip("\n".join(_calls(request.history)), limit // 4, head=0),
    }
    return "".join(f"<{name}>\n{text}\n</{name}>\n" for name, text in sections.items() if text)


def _note(client: ModelClient, request: ModelRequest) -> str:
    for history in _histories_to_try(request.history):
        # Without `must_answer`, which would void the prompt cache when it is at its largest.
        asked = (*history, UserMessage(nudges.HANDOVER))
        try:
            return client.complete(replace(request, history=asked, cap=client.window.size // 12)).text
        except (WindowFull, ImagesRefused):
            continue
    return ""


def _histories_to_try(history: tuple[Entry, ...]) -> Iterator[tuple[Entry, ...]]:
    """The history, then the same without its newest results. Older ones have thinking tied to them."""
    yield history
    if len(history) > 1 and isinstance(history[-1], UserMessage) and history[-1].images:
        history = history[:-1]
        yield history
    if isinstance(newest := history[-1], Results):
        yield (*history[:-1], Results(tuple(replace(result, text=nudges.LEFT_OUT) for result in newest.each)))


def _calls(history: Sequence[Entry]) -> Iterator[str]:
    for entry in history:
        for result in entry.each if isinstance(entry, Results) else ():
            yield f"{result.call.name} {one_line(result.call.raw, 120)}{' (failed)' if result.failed else ''}"
