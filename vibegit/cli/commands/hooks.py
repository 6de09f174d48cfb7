"""Install or remove the git hooks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from vibegit.cli import options as o
from vibegit.cli.commands.check import summary
from vibegit.errors import VibeError

if TYPE_CHECKING:
    from vibegit.triggers.githooks.install import Changes

command = Typer(no_args_is_help=True, rich_markup_mode=None)
fire = Typer(help="What each hook calls once it has found work to do.", rich_markup_mode=None)
command.add_typer(fire, name="fire", hidden=True)

Names = Annotated[
    list[str] | None,
    Argument(
        metavar="HOOK", help="post-commit, post-merge, pre-push or post-receive. Default: all that fit."
    ),
]


@command.command()
def install(
    names: Names = None,
    no_review: Annotated[bool, Option("--no-review", help="Have pre-push only validate.")] = False,
    as_json: o.Json = False,
) -> None:
    """Install the hooks. Existing hooks keep running."""
    from vibegit.git.repository import Repository
    from vibegit.triggers.githooks import install

    chosen = [install.Hook.named(name) for name in names or ()]
    changes = install.install(Repository(Path.cwd()), chosen, review=not no_review)
    _show_changes(changes, "Installed", "runs first, from", as_json=as_json)


@command.command()
def uninstall(names: Names = None, as_json: o.Json = False) -> None:
    """Remove the hooks, and put back those that were there before."""
    from vibegit.git.repository import Repository
    from vibegit.triggers.githooks import install

    chosen = [install.Hook.named(name) for name in names or ()]
    _show_changes(install.uninstall(Repository(Path.cwd()), chosen), "Removed", "is back at", as_json=as_json)


@fire.command()
def post_commit() -> None:
    from vibegit.cli import session
    from vibegit.triggers.githooks import background, post_commit

    project = session.open_project()
    for report in post_commit.queue_trailers(project):
        background.detach(project.repo, report.task_id)
        project.tell(f"{report.branch} runs in the background. Follow it: vibe status {report.task_id}")


@fire.command()
def post_merge() -> None:
    from vibegit.cli import session
    from vibegit.triggers.githooks import post_merge

    project = session.open_project()
    for report in post_merge.notice_merged(project):
        project.tell(
            f"{report.branch} is done: it is merged into {report.base}. Remove its branch: vibe clean"
        )


@fire.command()
def pre_push(remote: str, updates: list[str], no_review: o.NoReview = False) -> None:
    from vibegit.check import check, ranges
    from vibegit.cli import session

    project = session.open_project()
    bypass = "To push without the check: git push --no-verify"
    for update in updates:
        try:
            span = ranges.pushed(project.repo, remote, update)
            with session.running(project):
                checked = check.check(project, span, check.CheckOptions(review=not no_review))
        except VibeError as error:
            raise VibeError(str(error), f"\n{bypass}") from None
        project.tell(summary(checked))  # standard output is git's, which may be --porcelain
        if checked.exit_code:
            project.tell(bypass)
            raise Exit(checked.exit_code)


@fire.command()
def post_receive(task_ids: list[str]) -> None:
    from vibegit.cli import session
    from vibegit.triggers.githooks import background, post_receive

    project = session.open_project()
    for task_id in dict.fromkeys(task_ids):
        try:
            if post_receive.waiting_task(project.repo, task_id):
                background.detach(project.repo, task_id)
                project.tell(f"vibe/{task_id} will run on this server. Follow it: vibe status {task_id}")
        except VibeError as error:  # one damaged task must not hold up the others
            project.tell(str(error))


@command.command(hidden=True)
def work(task_id: str) -> None:
    """Run a task in the background, for a hook."""
    from vibegit.cli import render, session
    from vibegit.store.layout import checked_id
    from vibegit.triggers.githooks import background, post_receive

    here, task_id = session.open_project(), checked_id(task_id)
    if here.repo.checkout:
        with session.running(here):
            report = background.run_if_wanted(here, task_id)
    else:
        runner = post_receive.runner_of(here)
        with session.running(runner):
            report = post_receive.serve(here.repo, runner, task_id)
    if report:
        render.report(report)


def _show_changes(changes: "Changes", done: str, earlier: str, *, as_json: bool) -> None:
    from vibegit.cli import render

    if as_json:
        render.as_json(changes)
        return
    for change in changes.hooks:
        render.print_lines(f"{done} {change.hook}: {change.path}")
        if change.earlier:
            render.print_lines(f"  The earlier hook {earlier} {change.earlier}")
    if not changes.hooks:
        render.print_lines("None of vibe's hooks is installed here.")
    render.print_lines(*(f"Warning: {warning}" for warning in changes.warnings))
