"""Ends every run of an unattended process cleanly, when it is told to end or is out of time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vibegit.errors import Interrupted
from vibegit.project.project import Project
from vibegit.store.cancel import CancelToken


class OutOfTime(Interrupted):
    pass


@contextmanager
def closing_on(project: Project, closing: CancelToken, seconds: float | None = None) -> Iterator[None]:
    """A signal sets `closing`, and so does the end of `seconds`. That cancels every run of the project."""
    over = threading.Event()

    def keep_time() -> None:
        if not over.wait(seconds):
            closing.cancel(OutOfTime("The job is out of time."))

    def pass_on() -> None:
        # Repeatedly, since a task may be locked just as the process is told to end.
        while not over.wait(0.1):
            if closing.is_set():
                for cancel_token in list(project.cancel_tokens):
                    cancel_token.cancel(closing.cause)

    project.cancel_tokens.append(closing)
    for target in (keep_time, pass_on):
        threading.Thread(target=target, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        project.cancel_tokens.remove(closing)
