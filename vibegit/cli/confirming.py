"""A yes-or-no question on the terminal, in the middle of a run."""

import os
import select
import sys

from vibegit.cli import render
from vibegit.errors import Cancelled
from vibegit.project.project import Project

_HALT_CHECK_SECS = 0.1
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "": False}


def is_in_foreground() -> bool:
    """A job that was started with `&` still has the terminal, but nobody would see that it waits."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # a terminal without job control
        return True


def confirm(project: Project, question: str) -> bool:
    render.tell(question)
    while True:
        print("[y/N] ", end="", file=sys.stderr, flush=True)
        answer = _read_line(project).strip().casefold()
        if answer in _ANSWERS:
            return _ANSWERS[answer]


def _read_line(project: Project) -> str:
    # During a run a signal only sets the halt, so a blocking read would ignore Ctrl-C.
    while not select.select([sys.stdin], [], [], _HALT_CHECK_SECS)[0]:
        for cancel_token in list(project.cancel_tokens):
            cancel_token.check()
    line = os.read(sys.stdin.fileno(), 1024)
    if not line:
        raise Cancelled("The question was not answered.")
    return line.decode(errors="replace")
