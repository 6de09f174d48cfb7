"""Running a model's tool calls. Whatever goes wrong with one becomes a result that the model can act on."""

from pydantic import ValidationError

from vibegit.agents.builtin.context_window import Room
from vibegit.agents.builtin.limits import Watch
from vibegit.agents.builtin.messages import Json, Result, ToolCall
from vibegit.agents.builtin.tools.base import Action, Bench
from vibegit.agents.builtin.tools.edit import Edit
from vibegit.agents.builtin.tools.files import Read, Write
from vibegit.agents.builtin.tools.hidden import HiddenValues
from vibegit.agents.builtin.tools.paths import ToolError, Worktree
from vibegit.agents.builtin.tools.search import Search
from vibegit.agents.builtin.tools.shell import Command
from vibegit.agents.call import Call, Tool
from vibegit.agents.transcript import record
from vibegit.models import explain
from vibegit.text import clip

_ACTIONS: dict[str, type[Action]] = {
    Tool.READ: Read,
    Tool.SEARCH: Search,
    Tool.EDIT: Edit,
    Tool.WRITE: Write,
    Tool.SHELL: Command,
}
_LOGGED_CHARS = 4_000


class Toolbox:
    def __init__(self, call: Call, watch: Watch, room: Room) -> None:
        self._bench = Bench(call, Worktree(call.worktree), watch, room, HiddenValues(call.shell.secrets))
        self._actions = {str(name): action for name, action in _ACTIONS.items() if name in call.tools}
        self.specs = tuple(action.spec(name) for name, action in self._actions.items())

    def run(self, call: ToolCall, arguments: Json) -> Result:
        bench = self._bench
        bench.watch.check()
        self._record(call.name, "\n".join(f"{name}: {value}" for name, value in arguments.items()))
        try:
            text, failed = self._action(call.name, arguments).run(bench), False
        except ToolError as error:
            text, failed = str(error), True
        except OSError as error:
            text, failed = f"That failed: {error.strerror or error}.", True
        text = clip(bench.redact(text), bench.room.tool_chars, head=0.3)
        # A command's whole output is in the transcript already.
        logged = text.rpartition("\n")[2] if call.name == Tool.SHELL else text
        self._record("failed" if failed else "result", logged)
        return Result(call, text, failed)

    def _action(self, name: str, arguments: Json) -> Action:
        if name not in self._actions:
            raise ToolError(
                f"You have no tool named {name}. Yours are: {', '.join(self._actions) or 'none'}."
            )
        action = self._actions[name]
        try:
            # Models send null for an optional argument that they mean to leave out.
            return action.model_validate(
                {key: value for key, value in arguments.items() if value is not None}
            )
        except ValidationError as error:
            known = ", ".join(action.model_fields)
            raise ToolError(f"Wrong arguments: {explain(error)}. {name} takes: {known}.") from error

    def _record(self, heading: str, text: str) -> None:
        record(self._bench.call, heading, clip(self._bench.redact(text), _LOGGED_CHARS))
