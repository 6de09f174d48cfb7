"""The tool that runs commands."""

from pydantic import Field

from vibegit.agents.builtin.tools.base import ToolContext, ToolInput
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.process.secrets import MARK

_LONGEST_COMMAND = 100_000
"""Linux takes no longer argument than 128 KiB."""
_MARK_IS_TEXT = (
    f"[In a command, {MARK} is plain text. If you wrote it in place of a hidden value, undo that: such a "
    "change is refused. Use edit or write, or move the line without retyping it.]\n"
)


class RunCommand(ToolInput):
    """Run a POSIX sh command in the project's root, and get its output and exit code.

    Use it to run tests, linters and builds, and to move or delete files. Each call is a new shell with no
    input: cd and variables do not carry over, and background processes end with the call. Files in $TMPDIR last
    until you answer. There may be no network. Long output is cut in the middle, so run the narrowest test that
    answers your question, or filter it. Do not commit, stash or switch branches: your changes
    are committed for you.
    """

    command: str = Field(min_length=1, description="The command line.")
    timeout_secs: float = Field(0, ge=0, description="End it after this long, if it might hang.")

    def run(self, context: ToolContext) -> str:
        call = context.call
        if "\0" in self.command or len(self.command.encode()) > _LONGEST_COMMAND:
            raise ToolError("The command holds a NUL character or is too long. Put long text in a file.")
        allowed = min(call.command_timeout_secs, context.deadline.seconds_left)
        timeout = min(self.timeout_secs or allowed, allowed)
        finished = call.shell.run(
            self.command,
            call.worktree,
            timeout=timeout,
            variables=call.variables,
            log=call.log,
            services=call.services,
            needs_services=False,
        )
        end = f"ended after {timeout:g} seconds" if finished.timed_out else f"exit code {finished.exit_code}"
        context.hidden.note_output(finished.output)
        note = _MARK_IS_TEXT if MARK in self.command else ""
        return f"{finished.output.rstrip() or '[no output]'}\n{note}[{end}]"
