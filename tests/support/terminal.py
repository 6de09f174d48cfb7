"""`vibe` on a pseudo-terminal."""

import os
import select
import subprocess
import sys
import termios
from contextlib import contextmanager


@contextmanager
def on_a_terminal(repo, *arguments, **env):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 120))
    process = subprocess.Popen(
        [sys.executable, "-m", "vibegit", *arguments],
        cwd=repo.path,
        env={**os.environ, "TERM": "xterm-256color", **env},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
    )
    written = bytearray()

    def output():
        while select.select([ours], [], [], 0)[0]:
            written.extend(os.read(ours, 65_536))
        return written.decode(errors="replace")

    try:
        yield process, output, lambda keys: os.write(ours, keys.encode())
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
