"""A conversation with an installed program, which goes on in the program's own session."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from vibegit.agents.call import Call, Replay
from vibegit.agents.installed.run import run_installed


class InstalledConversation(Replay):
    """Of the whole prompt, the program is sent only what its session has not had."""

    def __init__(self, call: Call) -> None:
        self._cleanup = ExitStack()
        if call.session_folder is None:  # nothing resumes this call, but a correction needs the session too
            folder = tempfile.TemporaryDirectory(prefix="vibe-session-", ignore_cleanup_errors=True)
            call = replace(call, session_folder=Path(self._cleanup.enter_context(folder)))
        super().__init__(run_installed, call)

    def close(self) -> None:
        self._cleanup.close()
