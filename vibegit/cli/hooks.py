"""Commands for git hooks: installing them, what they call, and `vibe check`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o
from vibegit.errors import VibeError

if TYPE_CHECKING:
    from vibegit.check.check import CheckReport
    from vibegit.triggers.githooks.install import Changes

app = typer.Typer()
hooks = typer.Typer(help="Install or remove the git hooks.", no_args_is_help=True, rich_markup_mode=None)
fire = typer.Typer(help="What each hook calls once it has found work to do.", rich_markup_mode=None)
app.add_typer(hooks, name="hooks")
hooks.add_typer(fire, name="fire", hidden=True)

Names = Annotated[
    list[str] | None,
    Argument(
        metavar="[HOOK]...", help="post-commit, post-merge, pre-push or post-receive. Default: all that fit."
    ),
]
NoReview = Annotated[bool, Option("--no-review", help="Only validate; call no model.")]


@app.command()
def check(
    commits: Annotated[
        str | None, Argument(metavar="[RANGE]", help="A..B, or one commit. Default: what is not pushed yet.")
    ] = None,
    staged: Annotated[bool, Option("--staged", help="Check what is staged.")] = False,
    no_review: NoReview = False,
    again: Annotated[bool, Option("--again", help="Go by no earlier result for the same code.")] = False,
    model: o.Model = None,
    as_json: o.Json = False,
) -> None:
    """Validate and review a range of commits."""
    from vibegit.check import check, ranges
    from vibegit.cli.session import open_project, watched

    if staged and commits:
        raise VibeError("--staged takes no range.", "Give only one of them.")
    if (checked := check.skipped_inside_a_run()) is None:
        _leave_the_frameworks_environment()
        project = open_project()
        if staged:
            span = ranges.staged(project.repo)
        else:
            span = ranges.named(project.repo, commits) if commits else ranges.usual(project)
        wishes = check.CheckOptions(review=not no_review, again=again, model=model)
        checked = watched(project, lambda: check.check(project, span, wishes))
    _show_check(checked, as_json=as_json)
    raise typer.Exit(checked.exit_code)


@hooks.command()
def install(
    names: Names = None,
    no_review: Annotated[bool, Option("--no-review", help="Have pre-push only validate.")] = False,
    as_json: o.Json = False,
) -> None:
    """Install the hooks. Those that are there already go on running."""
    from vibegit.git.repository import Repository
    from vibegit.triggers.githooks import install

    chosen = [install.Hook.named(name) for name in names or ()]
    changes = install.install(Repository(Path.cwd()), chosen, review=not no_review)
    _show_changes(changes, "Installed", "runs first, from", as_json=as_json)


@hooks.command()
def uninstall(names: Names = None, as_json: o.Json = False) -> None:
    """Remove the hooks, and put back those that were there before."""
    from vibegit.git.repository import Repository
    from vibegit.triggers.githooks import install

    chosen = [install.Hook.named(name) for name in names or ()]
    _show_changes(install.uninstall(Repository(Path.cwd()), chosen), "Removed", "is back at", as_json=as_json)


@fire.command()
def post_commit() -> None:
    from vibegit.cli.session import open_project
    from vibegit.triggers.githooks import background, post_commit

    project = open_project()
    for report in post_commit.queue_trailers(project):
        background.detach(project.repo, report.task_id)
        project.tell(f"{report.branch} runs in the background. Follow it: vibe status {report.task_id}")


@fire.command()
def post_merge() -> None:
    from vibegit.cli.session import open_project
    from vibegit.triggers.githooks import post_merge

    project = open_project()
    for report in post_merge.notice_merged(project):
        project.tell(f"{report.branch} is done: {report.base} holds its work. Free its branch: vibe clean")


@fire.command()
def pre_push(remote: str, updates: list[str], no_review: NoReview = False) -> None:
    from functools import partial

    from vibegit.check import check, ranges
    from vibegit.cli.session import open_project, watched

    project, wishes = open_project(), check.CheckOptions(review=not no_review)
    way_out = "To push without the check: git push --no-verify"
    for update in updates:
        try:
            span = ranges.pushed(project.repo, remote, update)
            checked = watched(project, partial(check.check, project, span, wishes))
        except VibeError as error:
            raise VibeError(str(error), f"\n{way_out}") from None
        project.tell(_told(checked))  # standard output is git's, which may be --porcelain
        if checked.exit_code:
            project.tell(way_out)
            raise typer.Exit(checked.exit_code)


@fire.command()
def post_receive(task_ids: list[str]) -> None:
    from vibegit.cli.session import open_project
    from vibegit.triggers.githooks import background, post_receive

    project = open_project()
    for task_id in dict.fromkeys(task_ids):
        try:
            if post_receive.waiting_task(project.repo, task_id):
                background.detach(project.repo, task_id)
                project.tell(f"vibe/{task_id} will run on this server. Follow it: vibe status {task_id}")
        except VibeError as error:  # one damaged task must not hold up the others
            project.tell(str(error))


@hooks.command(hidden=True)
def work(task_id: str) -> None:
    """Run a task that a hook has woken."""
    from vibegit.cli import render
    from vibegit.cli.session import open_project, watched
    from vibegit.store.layout import checked_id
    from vibegit.triggers.githooks import background, post_receive

    here, task_id = open_project(), checked_id(task_id)
    if here.repo.checkout:
        report = watched(here, lambda: background.run_if_wanted(here, task_id))
    else:
        runner = post_receive.runner_of(here)
        report = watched(runner, lambda: post_receive.serve(here.repo, runner, task_id))
    if report:
        render.report(report)


def _leave_the_frameworks_environment() -> None:
    """The pre-commit framework puts vibe's own environment first, where `python` lacks the project's packages."""
    if os.environ.get("PRE_COMMIT") and Path(sys.prefix).name.startswith("py_env-"):
        own = Path(sys.prefix, "bin")
        os.environ["PATH"] = os.pathsep.join(one for one in os.get_exec_path() if Path(one) != own)


def _show_check(checked: "CheckReport", *, as_json: bool) -> None:
    from vibegit.cli import render

    if as_json:
        render.as_json(checked)
    else:
        render.document(_told(checked) + "\n")


def _told(checked: "CheckReport") -> str:
    from vibegit.cli.render import duration
    from vibegit.engine.workspace import describe
    from vibegit.text import count

    what = f" ({count(checked.commits, 'commit')} up to {checked.head:.12})" if checked.commits else ""
    lines = [f"vibe check{what}: {checked.status.replace('_', ' ')}. {checked.reason}"]
    lines += [f"FLAG: {flag}" for flag in checked.flags]
    lines += [describe(result) for result in checked.validation if result.exit_code]
    if review := checked.review:
        lines.append(review.summary)
        for issue in review.issues:
            lines.append(f"  - {issue.title} ({', '.join(filter(None, (issue.severity, issue.location)))})")
            lines += [f"    {line}" for line in issue.detail.splitlines()]
    if "review" in checked.reused:
        lines.append(
            "That review is an earlier one of the same code. For a new one, run vibe check on it with --again."
        )
    elif checked.usage != type(checked.usage)():
        lines.append(f"Spent: {checked.usage}, {duration(checked.seconds)}")
    return "\n".join(filter(None, lines))


def _show_changes(changes: "Changes", done: str, fate: str, *, as_json: bool) -> None:
    from vibegit.cli import render

    if as_json:
        return render.as_json(changes)
    lines = [
        f"{done} {one.hook}: {one.path}"
        + (f"\n  The earlier hook {fate} {one.earlier}" if one.earlier else "")
        for one in changes.hooks
    ] or ["No hook of vibe's is installed here."]
    return render.document("\n".join((*lines, *(f"Warning: {one}" for one in changes.warnings))) + "\n")
