"""Tells a task's id from the argument after it, on a command line that may have left the id out."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from vibegit.errors import VibeError

if TYPE_CHECKING:
    from vibegit.project.project import Project
    from vibegit.store.view import TaskView

_LIKELY_ID = 4
"""A shorter text, such as `no`, starts an id only by chance."""


def id_and_last(
    first: str | None, second: str | None, name: str, *, is_free_text: bool = False
) -> tuple[str | None, str]:
    """For `[ID] LAST`. A lone word that names a task is refused, since then it is LAST that was forgotten."""
    if second is not None:
        return first, second
    if first is None:
        raise VibeError(f"{name} is missing.", "See --help.", code="missing_argument")
    from vibegit.cli.session import open_project

    word = first.removeprefix("vibe/")
    ids = open_project().catalog.tips()
    starts_an_id = len(word) >= _LIKELY_ID and any(task_id.startswith(word) for task_id in ids)
    if word in ids or (is_free_text and starts_an_id):
        raise VibeError(
            f"{first} names a task, so {name} is missing.", f"Give both: ID {name}", code="missing_argument"
        )
    return None, first


def task_and_rest(
    project: "Project", first: str | None, fits_rest: Callable[[str], bool]
) -> tuple["TaskView", list[str]]:
    """For `[ID] [REST]`. The first word is the id if it names a task, and is otherwise returned, if it fits."""
    from vibegit.store.catalog import UnknownTask
    from vibegit.tasks.obvious import task_id
    from vibegit.tasks.query import locate

    rest = []
    if first is not None:
        try:
            return locate(project, first), []
        except UnknownTask:
            if not first or not fits_rest(first):
                raise
        rest = [first]
    return locate(project, task_id(project, None)), rest
