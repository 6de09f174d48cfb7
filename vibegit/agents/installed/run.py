"""Runs an installed program for one agent call, and turns how it ended into an answer or an error."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vibegit.agents.call import MAX_ANSWER_BYTES, Call
from vibegit.agents.failures import Cause
from vibegit.agents.installed.json_lines import Lines
from vibegit.agents.installed.program import Program
from vibegit.agents.installed.registry import program_class
from vibegit.agents.installed.session import Session
from vibegit.errors import AgentError, ProviderRefused
from vibegit.text import one_line, uncoloured

_TAIL_CHARS = 450


def run_installed(call: Call, prompt: str) -> str:
    """The program's final text. It resumes the session in the call's folder, and sends only what is new.

    Raises `AgentError`, `ProviderRefused`, `Paused` or `Cancelled`.
    """
    if call.session_folder is None or not program_class(call.model.provider.kind).can_keep_session(call):
        with _program(call, None) as program:
            return _ProgramRun(program).answer(prompt)
    root = call.session_folder.resolve()
    if session := Session.find(call, root, prompt):
        with session, _program(call, session) as program:
            try:
                return _ProgramRun(program).answer(session.message)
            except (AgentError, ProviderRefused) as error:
                program.catch_up()
                if program.has_heard_model:
                    raise
                session.give_up(str(error))
        call.permit()
    with Session(call, root, prompt) as session, _program(call, session) as program:
        return _ProgramRun(program).answer(prompt)


@contextmanager
def _program(call: Call, session: Session | None) -> Iterator[Program]:
    with tempfile.TemporaryDirectory(prefix="vibe-agent-", ignore_cleanup_errors=True) as scratch:
        program = program_class(call.model.provider.kind)(call, Path(scratch).resolve(), session)
        try:
            yield program
        finally:
            try:
                program.close()
            finally:
                program.close_login()


class _ProgramRun:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._stderr_tail = ""
        """Standard output is not used, as the model's text must not decide a failure's cause."""
        self._too_long = False

    def answer(self, prompt: str) -> str:
        program = self._program
        command = program.command(prompt)
        program.transcript.add("prompt", prompt)
        program.transcript.add("start", shlex.join([program.argv[0], *command.arguments]))
        stdout, stderr = Lines(self._read_stdout, self._dropped), Lines(self._read_stderr)
        finished = program.start(command, stdout.feed, stderr.feed)
        stdout.end_line()
        stderr.end_line()
        if finished.unstartable and not program.failure:
            raise ProviderRefused(
                f"{program.title} cannot start ({one_line(self._stderr_tail) or finished.exit_code}).",
                f"Install it with `npm install -g {program.package}`, or set the provider's `command`.",
            )
        if finished.timed_out:
            raise self._out_of_time()
        if failure := program.explain(finished.exit_code, self._stderr_tail):
            raise program.error(failure)
        return self._checked(program.answer)

    def _read_stdout(self, line: str) -> None:
        if self._program.session:
            self._program.session.watch(line)
        self._program.read(line)

    def _read_stderr(self, line: str) -> None:
        if line.lstrip().startswith("at "):  # a stack frame
            return
        line = self._program.redact(uncoloured(line))
        self._stderr_tail = f"{self._stderr_tail}\n{line[:_TAIL_CHARS]}"[-_TAIL_CHARS:]
        self._program.read_stderr(line)

    def _dropped(self) -> None:
        # It may have been the answer, and an earlier message must not be taken for it.
        self._program.answer, self._too_long = "", True

    def _out_of_time(self) -> Exception:
        program = self._program
        failure = program.failure or program.retrying
        if failure and failure.cause in (Cause.TEMPORARY, Cause.NO_CREDIT, Cause.SETUP):
            return program.error(failure)
        return AgentError(
            f"{program.title} did not finish in {program.provider.timeout_secs:g} seconds.",
            "Split the task, or raise the provider's timeout_secs.",
        )

    def _checked(self, answer: str) -> str:
        title, data = self._program.title, answer.encode(errors="replace")
        if len(data) > MAX_ANSWER_BYTES or (self._too_long and not answer):
            raise AgentError(f"{title}'s answer is longer than {MAX_ANSWER_BYTES:,} bytes.")
        if not answer.strip():
            raise AgentError(f"{title} ended without an answer.", code="no_answer")
        return self._program.redact(data.decode())
