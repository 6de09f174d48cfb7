"""Follows an agent's work on one prompt: its messages, its tools and its requests for permission."""

from acp import schema

from vibegit.agents.acp import permissions
from vibegit.agents.call import MAX_ANSWER_BYTES
from vibegit.agents.installed.documents import table
from vibegit.agents.installed.program import Program
from vibegit.errors import AgentError
from vibegit.usage import Usage

_MOST_OPEN_TOOLS = 1000


class Turn:
    def __init__(self, program: Program) -> None:
        self.has_spoken = False
        self.used_tools = False
        self._program = program
        self._has_failed = False
        self._notice = ""
        self._label = ""
        """`model` or `thinking` while a message is coming in."""
        self._message_id: str | None = None
        self._chunks: list[str] = []
        self._size = 0
        self._answer = ""
        self._tools: dict[str, schema.ToolCallUpdate] = {}
        """Those that have not ended."""
        self._step_is_over = True
        """Tools that start before any of them ends are one step. Some never report their end."""

    def finish(self) -> str:
        """The last message."""
        self._end_message()
        return self._answer

    @property
    def hidden_failure(self) -> str | None:
        """Codex gives a rate limit or an outage as its answer, and ends the prompt as usual."""
        return (self._notice or self._answer or "no reason is given") if self._has_failed else None

    def update(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._add("model", update.message_id, text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._add("thinking", update.message_id, text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                if isinstance(update, schema.ToolCallStart) or update.tool_call_id in self._tools:
                    self._follow_tool(update)
            case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": status}}):
                self._has_failed = table(status).get("type") == "systemError"
            case schema.AgentPlanUpdate(entries=entries):
                self._program.transcript.add("plan", [f"{one.status}: {one.content}" for one in entries])

    def permit(self, request: schema.RequestPermissionRequest) -> schema.RequestPermissionResponse:
        tool = self._follow_tool(request.tool_call)
        allowed = permissions.allows(self._program.call, tool)
        self._program.transcript.add("allowed" if allowed else "refused", _title(tool))
        return permissions.answer(request.options, allowed=allowed)

    def _add(self, label: str, message_id: str | None, text: str) -> None:
        if label == self._label and self._message_id and not message_id:
            self._notice = text  # the program's own words, among the model's
            self._program.transcript.add("notice", text)
            return
        if (label, message_id) != (self._label, self._message_id):
            self._end_message()
            self._label, self._message_id = label, message_id
            self._program.call.doing("thinking" if label == "thinking" else "writing")
            self._program.heard_model()
            self.has_spoken, self._notice = True, ""
        self._size += len(text.encode(errors="replace"))
        if self._size > MAX_ANSWER_BYTES:
            self._chunks.clear()
            raise AgentError(f"{self._program.title}'s answer is longer than {MAX_ANSWER_BYTES:,} bytes.")
        self._chunks.append(text)

    def _end_message(self) -> None:
        # JavaScript may cut a character in two between chunks.
        text = "".join(self._chunks).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        self._program.transcript.add(self._label, text)
        if self._label == "model" and text.strip():
            self._answer = text
        self._label, self._message_id, self._chunks, self._size = "", None, [], 0

    def _follow_tool(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        program, before = self._program, self._tools.get(update.tool_call_id)
        if before is None:
            self._end_message()
            self.used_tools = True
            if len(self._tools) >= _MOST_OPEN_TOOLS:
                self._tools.clear()
            if self._step_is_over or not self._tools:
                self._step_is_over = False
                program.answered(Usage())
        tool = self._tools[update.tool_call_id] = self._merged(update)
        has_ended = tool.status in ("completed", "failed")
        if before is None or (tool.title != before.title and not has_ended):
            program.uses_tool(_title(tool), None)
            program.transcript.add("tool", _title(tool))
        if before is None or tool.raw_input != before.raw_input:
            program.transcript.add("input", tool.raw_input)
        if has_ended:
            del self._tools[tool.tool_call_id]
            self._step_is_over = True
            program.transcript.add("result" if tool.status == "completed" else "failed", _result(tool))
            program.tool_ended()
        return tool

    def _merged(self, update: schema.ToolCallStart | schema.ToolCallUpdate) -> schema.ToolCallUpdate:
        """An update has only the fields that have changed."""
        known = self._tools.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id="")
        fields = {name: getattr(update, name) for name in schema.ToolCallUpdate.model_fields}
        return known.model_copy(update={name: value for name, value in fields.items() if value is not None})


def _title(tool: schema.ToolCallUpdate) -> str:
    return tool.title or tool.name or tool.kind or "a tool"


def _result(tool: schema.ToolCallUpdate) -> object:
    blocks = [part.content for part in tool.content or () if isinstance(part, schema.ContentToolCallContent)]
    texts = [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]
    return "\n".join(texts) or tool.raw_output
