"""Noticing that a model has stopped getting anywhere."""

import json
import re
from collections.abc import Sequence

from vibegit.agents.builtin.messages import Ending, Reply, Result
from vibegit.agents.call import Model, Tool
from vibegit.errors import AgentError

_MOST_DUDS = 3
_WARN_AT_REPEATS = 2
_MOST_REPEATS = 4
_DURATION = re.compile(r"\d+(\.\d+)? ?(s|ms|secs?|seconds)\b")


class Duds:
    """Counts replies in a row that are empty, cut off, or hold only broken calls."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._count = 0

    def note(self, reply: Reply) -> None:
        if reply.calls:
            useful = any(call.arguments is not None for call in reply.calls)
        else:
            useful = bool(reply.text.strip()) and reply.ending is not Ending.CUT
        self._count = 0 if useful else self._count + 1
        if self._count < _MOST_DUDS:
            return
        if reply.ending is Ending.CUT:
            raise AgentError(
                f"{self._model} was cut off by the output limit {self._count} times in a row.",
                f"Raise max_output_tokens under [providers.{self._model.provider_name}], or lower thinking.",
            )
        kind = "tool calls that were not valid JSON" if reply.calls else "empty replies"
        raise AgentError(f"{self._model} sent {self._count} {kind} in a row.")


class Repeats:
    """Counts steps in a row that only repeat earlier calls, with the same results. Cycles count too."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._seen: set[tuple[str, str, str]] = set()
        self._count = 0

    @property
    def needs_warning(self) -> bool:
        return self._count >= _WARN_AT_REPEATS

    def note(self, results: Sequence[Result]) -> None:
        fresh = [result for result in results if _fingerprint(result) not in self._seen]
        if any(result.call.name in (Tool.EDIT, Tool.WRITE) and not result.failed for result in fresh):
            self._seen.clear()  # After a change, looking again is no repetition.
        self._seen.update(map(_fingerprint, results))
        self._count = 0 if fresh else self._count + 1
        if self._count >= _MOST_REPEATS:
            name = results[-1].call.name
            raise AgentError(f"{self._model} kept repeating the same {name} call, with the same result.")


def _fingerprint(result: Result) -> tuple[str, str, str]:
    """Test runners print how long they took, which makes no result a new one."""
    return result.call.name, json.dumps(result.call.arguments, sort_keys=True), _DURATION.sub("", result.text)
