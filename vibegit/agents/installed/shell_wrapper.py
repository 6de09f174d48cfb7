"""A shell whose commands end with the call, for a program that starts them outside its own process group."""

import os
import shlex
import shutil
from pathlib import Path

# Opening the pipe for writing too, for a moment, keeps the open for reading from blocking.
_SCRIPT = """\
#!/bin/sh
(exec 3<>{pipe} 4<{pipe} 3>&-; read _ <&4; kill -s KILL 0) </dev/null >/dev/null 2>&1 &
exec {shell} "$@"
"""


class ShellWrapper:
    """Each command's group has a watcher on one pipe. Closing it, or vibe's death, ends them all."""

    def __init__(self, folder: Path) -> None:
        real, pipe = shutil.which("bash") or "/bin/sh", folder / "pipe"
        self.shell = folder / Path(real).name  # programs tell a shell's syntax by its name
        self.shell.write_text(_SCRIPT.format(pipe=shlex.quote(str(pipe)), shell=shlex.quote(real)))
        self.shell.chmod(0o700)
        os.mkfifo(pipe)
        self._pipe = os.open(pipe, os.O_RDWR)

    def close(self) -> None:
        os.close(self._pipe)
