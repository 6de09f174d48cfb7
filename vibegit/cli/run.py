"""Commands that start a task or set it going again."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from vibegit.cli import options as o
from vibegit.cli.execute import execute
from vibegit.errors import VibeError

app = typer.Typer()


@app.command()
def run(
    text: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="What to do.", show_default=False)
    ] = None,
    file: Annotated[
        Path | None, Option("--file", "-f", help="Read the task from a file, or - for stdin.")
    ] = None,
    issue: Annotated[
        int | None, Option(min=1, metavar="N", help="Take the task from this issue. Implies --pr.")
    ] = None,
    pr: Annotated[bool, Option("--pr", help="Land it through a pull request. Implies --push.")] = False,
    task_id: Annotated[str | None, Option("--id", help="The task's id. Default: from its title.")] = None,
    base: Annotated[str | None, Option(metavar="BRANCH", help="Default: the checked-out branch.")] = None,
    flow: Annotated[str | None, Option(metavar="NAME", help="The flow to follow.")] = None,
    complexity: Annotated[
        str | None, Option(metavar="PROFILE", help="trivial, simple, standard or complex.")
    ] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="small, skip-review or skip-test. Repeatable.")
    ] = None,
    attach: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An image or a text file for the agents. Repeatable.")
    ] = None,
    resume_from: Annotated[str | None, Option(metavar="ID", help="Start from that task's documents.")] = None,
    resume_stage: Annotated[str | None, Option(metavar="PHASE", help="Where to start with them.")] = None,
    model: o.Model = None,
    until: o.Until = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Pause after the plan.")] = False,
    merge: o.Merge = False,
    push: o.Push = False,
    queue: Annotated[bool, Option("--queue", help="Record the task; run nothing.")] = False,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_duration: o.MaxDuration = None,
    as_json: o.Json = False,
) -> None:
    """Start a task."""
    from vibegit import tomlfile
    from vibegit.cli.session import drive
    from vibegit.engine import attachments
    from vibegit.pulls import dispatch
    from vibegit.tasks.start import NewTask

    if dry_run and until:
        raise VibeError("--dry-run is --until plan.", "Give only one of them.")
    request = NewTask.given(
        text=_task_text(text, file),
        issue=issue,
        pr=pr,
        id=task_id,
        base=base,
        flow=flow,
        complexity=complexity,
        tags=tag or (),
        attachments={
            str(path): tomlfile.read(path, str(path), attachments.MAX_BYTES) for path in attach or ()
        },
        resume_from=resume_from,
        resume_stage=resume_stage,
        model=model,
        until="plan" if dry_run else until,
        merge=merge,
        push=push,
        resume=not queue,
        max_tokens=max_tokens,
        max_cost_usd=max_cost,
        max_duration_secs=max_duration,
    )
    drive(lambda project: dispatch.run(project, request), as_json=as_json, ran=not queue, until=request.until)


@app.command()
def resume(
    task: o.Task,
    note: Annotated[str, Option("--message", "-m", help="A note for the agents.", show_default=False)] = "",
    until: o.Until = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_duration: o.MaxDuration = None,
    model: o.Model = None,
    merge: o.Merge = False,
    push: o.Push = False,
    take_over: o.TakeOver = False,
    as_json: o.Json = False,
) -> None:
    """Continue a run from its last checkpoint."""
    execute(
        "resume",
        task,
        note=note,
        until=until,
        max_tokens=max_tokens,
        max_cost_usd=max_cost,
        max_duration_secs=max_duration,
        model=model,
        merge=merge,
        push=push,
        take_over=take_over,
        as_json=as_json,
    )


@app.command()
def restart(
    task: o.Task,
    phase: Annotated[str, Argument(metavar="PHASE", help="Where the new run starts.", show_default=False)],
    note: Annotated[str, Option("--message", "-m", help="A note for the agents.", show_default=False)] = "",
    until: o.Until = None,
    no_resume: o.NoResume = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Start a new run from any phase, on the branch as it stands."""
    execute(
        "restart", task, phase=phase, note=note, until=until, resume=not no_resume, push=push, as_json=as_json
    )


@app.command()
def requeue(
    task: o.Task, no_resume: o.NoResume = False, push: o.Push = False, as_json: o.Json = False
) -> None:
    """Try again what failed, with every retry budget fresh."""
    execute("requeue", task, resume=not no_resume, push=push, as_json=as_json)


@app.command()
def respin(
    task: o.Task,
    change: Annotated[
        str, Option("--message", "-m", help="One more change to make.", show_default=False)
    ] = "",
    no_resume: o.NoResume = False,
    as_json: o.Json = False,
) -> None:
    """Make the changes that reviewers asked for, now."""
    execute("respin", task, text=change, resume=not no_resume, as_json=as_json)


@app.command()
def reflect(task: o.Task, as_json: o.Json = False) -> None:
    """Draw lessons from an ended task, and offer them on a branch."""
    execute("reflect", task, as_json=as_json)


@app.command()
def merge(
    task: o.Task,
    resolve: Annotated[
        bool, Option("--resolve", help="Have an agent mend a conflict with the base.")
    ] = False,
    push: o.Push = False,
    as_json: o.Json = False,
) -> None:
    """Land a ready task on its base."""
    from vibegit.cli.session import finish, open_project, watched
    from vibegit.flow.commands import Command, Options, Verb
    from vibegit.pulls import dispatch

    project = open_project()
    options = Options(push=push, resolve=resolve)
    report = watched(project, lambda: dispatch.execute(project, task, Command(verb=Verb.MERGE), options))
    if report.status != "done" and not report.phases:
        project.tell(f"Not merged: only a ready task can be, and {report.task_id} is {report.status}.")
    finish(report, 0 if report.status == "done" else 1, as_json=as_json)


@app.command()
def cancel(task: o.Task, as_json: o.Json = False) -> None:
    """Stop a run, here or in another clone. It can be resumed."""
    execute("cancel", task, as_json=as_json)


@app.command()
def push(task: o.Task, as_json: o.Json = False) -> None:
    """Push a task as it stands, for other clones to continue."""
    execute("push", task, as_json=as_json)


@app.command()
def restore(task: o.Task, as_json: o.Json = False) -> None:
    """Take a damaged task back to its last good checkpoint."""
    from vibegit.cli.session import drive
    from vibegit.pulls.dispatch import update_forge
    from vibegit.tasks import restore

    drive(lambda project: update_forge(project, restore.restore(project, task)), as_json=as_json, ran=False)


def _task_text(words: list[str] | None, file: Path | None) -> str:
    from vibegit import tomlfile

    if file is None:
        return " ".join(words or ())
    if words:
        raise VibeError("The task was given twice.", "Give either TEXT or --file.")
    if str(file) == "-":
        return tomlfile.decode(sys.stdin.buffer.read(tomlfile.MAX_BYTES + 1), "The task")
    return tomlfile.decode(tomlfile.read(file, str(file)), str(file))
