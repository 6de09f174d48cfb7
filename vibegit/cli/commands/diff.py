"""Print a task's change to the code, with any work in progress."""

import glob
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vibegit.cli import options as o
from vibegit.errors import VibeError


def command(
    task: o.Task = None,
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH", help="Only these, given as for git diff.")
    ] = None,
    stat: Annotated[bool, Option("--stat", help="Only list the changed files.")] = False,
    since_request: Annotated[
        bool, Option("--since-request", help="Only what changed since the last respin or rejection.")
    ] = False,
    committed: Annotated[
        bool, Option("--committed", help="Leave out what agents have not handed in yet.")
    ] = False,
    protected: Annotated[
        bool, Option("--protected", help="Print the patches of what could not be committed.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render, session
    from vibegit.cli.arguments import task_and_rest
    from vibegit.store.catalog import UnknownTask
    from vibegit.tasks import query
    from vibegit.tasks.diff import diff

    project = session.open_project()
    is_path = task is not None and _is_surely_path(task, len(paths or ()))
    view, first_path = task_and_rest(project, task, lambda word: is_path or "." in word or "/" in word)
    # A file that only the task has is a path too, but a mistyped id must not pass for one that matches nothing.
    if first_path and not is_path and not diff(project, view, paths=first_path, folder=Path.cwd(), stat=True):
        raise UnknownTask(f"There is no task or changed file {first_path[0][:80]!r}.", "See: vibe list")
    if task and task != view.id and not first_path and os.path.lexists(task):
        project.tell(f"Showing task {view.id}. For the path, write ./{task}")
    paths = [*first_path, *(paths or ())]
    if protected and (paths or since_request):
        raise VibeError("--protected prints whole patches.", "Leave out the paths and --since-request.")
    if protected:
        text = query.left_out(view)
    else:
        text = diff(
            project,
            view,
            paths=paths,
            folder=Path.cwd(),
            stat=stat,
            since_request=since_request,
            committed=committed,
        )
    if as_json:
        session.print_json(project, view, diff=text)
    else:
        render.diff(text)


def _is_surely_path(word: str, words_after: int) -> bool:
    follows_dashes = sys.argv[-words_after - 2 : -words_after - 1] == ["--"]
    return follows_dashes or os.path.lexists(word) or word.startswith(":") or glob.escape(word) != word
