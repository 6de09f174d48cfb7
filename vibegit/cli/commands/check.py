"""Validate and review a range of commits."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from vibegit.cli import options as o
from vibegit.errors import VibeError
from vibegit.text import count

if TYPE_CHECKING:
    from vibegit.check.check import CheckReport


def command(
    commits: Annotated[
        str | None, Argument(metavar="RANGE", help="A..B, or one commit. Default: what is not pushed yet.")
    ] = None,
    staged: Annotated[bool, Option("--staged", help="Check what is staged.")] = False,
    no_review: o.NoReview = False,
    again: Annotated[
        bool, Option("--again", help="Do not reuse an earlier result for the same code.")
    ] = False,
    model: o.Model = None,
    as_json: o.Json = False,
) -> None:
    from vibegit.check import check, ranges
    from vibegit.cli import render, session

    if staged and commits:
        raise VibeError("--staged takes no range.", "Give only one of them.")
    checked = check.skipped_inside_a_run()
    if checked is None:
        _drop_pre_commit_environment()
        project = session.open_project()
        if staged:
            span = ranges.staged(project.repo)
        elif commits:
            span = ranges.named(project.repo, commits)
        else:
            span = ranges.usual(project)
        options = check.CheckOptions(review=not no_review, again=again, model=model)
        with session.running(project):
            checked = check.check(project, span, options)
    if as_json:
        render.as_json(checked)
    else:
        render.print_lines(summary(checked))
    raise Exit(checked.exit_code)


def _drop_pre_commit_environment() -> None:
    """The pre-commit framework puts vibe's own environment first, where `python` lacks the project's packages."""
    if os.environ.get("PRE_COMMIT") and Path(sys.prefix).name.startswith("py_env-"):
        own = Path(sys.prefix, "bin")
        os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != own)


def summary(checked: "CheckReport") -> str:
    from vibegit.cli.render import duration
    from vibegit.usage import Usage
    from vibegit.workspace.workspaces import describe

    what = f" ({count(checked.commits, 'commit')} up to {checked.head:.12})" if checked.commits else ""
    lines = [f"vibe check{what}: {checked.status.replace('_', ' ')}. {checked.reason}"]
    lines += [f"FLAG: {flag}" for flag in checked.flags]
    lines += [describe(result) for result in checked.validation if result.is_red]
    if review := checked.review:
        lines.append(review.summary)
        for issue in review.issues:
            lines.append(f"  - {issue.title} ({', '.join(filter(None, (issue.severity, issue.location)))})")
            lines += [f"    {line}" for line in issue.detail.splitlines()]
    if "review" in checked.reused:
        lines.append("This is an earlier review of the same code. For a new one, run vibe check --again.")
    elif checked.usage != Usage():
        lines.append(f"Spent: {checked.usage}, {duration(checked.seconds)}")
    return "\n".join(filter(None, lines))
