"""`vibe check`: validates and reviews a span of commits, in a run that is never saved."""

import copy
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from vibegit import oslock
from vibegit.check.cache import CheckCache
from vibegit.check.ranges import CommitRange
from vibegit.engine.calls import AgentCall
from vibegit.engine.models import check_models, model_for
from vibegit.engine.run import Run
from vibegit.engine.validation import HOOK, digest, validate
from vibegit.errors import AgentError, ConfigError, Stop
from vibegit.flow import lifecycle, updates
from vibegit.flow.commands import Options
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion
from vibegit.flow.documents.review import Review
from vibegit.flow.state import CommandResult, Task
from vibegit.git.objects import EMPTY_TREE, Oid
from vibegit.git.pool import Use
from vibegit.models import CaselessEnum, Frozen
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.catalog import Tips
from vibegit.store.view import TaskView
from vibegit.tasks.lock import new_writer, task_lock
from vibegit.tasks.start import first_state
from vibegit.text import count
from vibegit.usage import Usage

_ID = ".check"  # which no task can have
_ROLE = "reviewer"
_STEP = Step.model_validate({"name": "qa", "role": _ROLE})
_TASK = (
    "Review the change in the diff, which a person is about to share. There is no spec or plan. The commit "
    "messages, if there are any, say what it is meant to do. Nobody can answer a question."
)


class CheckStatus(CaselessEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    RED = "red"
    CHANGES_REQUESTED = "changes_requested"
    BLOCKED = "blocked"
    INCONCLUSIVE = "inconclusive"


class CheckOptions(Frozen):
    review: bool = True
    again: bool = False
    """Goes by no earlier result."""
    model: str | None = None


class CheckReport(Frozen):
    status: CheckStatus
    reason: str
    base: str | None = None
    head: str | None = None
    commits: int = 0
    validation: tuple[CommandResult, ...] = ()
    review: Review | None = None
    reused: tuple[str, ...] = ()
    """Which of `validation` and `review` had been done before."""
    flags: tuple[str, ...] = ()
    usage: Usage = Usage()
    seconds: float = 0

    @property
    def exit_code(self) -> int:
        return 0 if self.status in (CheckStatus.PASSED, CheckStatus.SKIPPED) else 1


def skipped_inside_a_run() -> CheckReport | None:
    inside = os.environ.get("VIBE_INSIDE")
    return CheckReport(status=CheckStatus.SKIPPED, reason="A run checks its own work.") if inside else None


def check(project: Project, span: CommitRange, requests: CheckOptions) -> CheckReport:
    objects = project.repo.objects
    found = CheckReport(
        status=CheckStatus.PASSED, reason="", base=span.base, head=span.head, commits=len(span.commits)
    )
    if layout.code_of(objects, span.base) == layout.code_of(objects, span.head):
        return found.but(status=CheckStatus.SKIPPED, reason="There is no change to check.")
    with _unsaved_run(project if span.commits else _without_hooks(project), span, requests) as run:
        if requests.review:
            _check_reviewer(run)
        verdicts = CheckCache(project, span)
        found = _validated(run, span, requests, verdicts, found)
        if requests.review and found.status is CheckStatus.PASSED:
            found = _reviewed(run, span, requests, verdicts, found)
        return found.but(usage=run.meter.usage, seconds=run.meter.seconds)


def _without_hooks(project: Project) -> Project:
    """Staged changes meet the pre-commit hook when they are committed, and it may be the very caller."""
    repo = copy.copy(project.repo)
    repo.config = repo.config | {"core.hookspath": os.devnull}
    return replace(project, repo=repo)


@contextmanager
def _unsaved_run(project: Project, span: CommitRange, requests: CheckOptions) -> Iterator[Run]:
    """Checks take turns, so the second of two on the same code finds the first one's result."""
    repo = project.repo
    # Commands are detected on the base, unless the span starts from nothing.
    origin = span.head if repo.objects.tree_of(span.base) == EMPTY_TREE else span.base
    task = Task(
        id=_ID,
        title="Check",
        text=_TASK,
        base="",
        base_commit=origin,
        author="",
        created_at=project.clock.now(),
    )
    source = project.library.flow_source(project.config.pipeline.flow)
    state = first_state(project, task, project.library.load(source), source)
    state = updates.with_fork(lifecycle.with_options(state, Options(model=requests.model)), span.base)
    with (
        oslock.wait_for(repo.local_folder("locks") / f"{_ID}.turn"),
        project.cancellable() as cancel_token,
        task_lock(project, _ID, cancel_token, push=False) as hold,
    ):
        shutil.rmtree(repo.local_folder(f"logs/{_ID}"))
        yield Run(
            project, task, new_writer(project, TaskView(repo, _ID, span.head), state, hold, Tips()), hold
        )


def _check_reviewer(run: Run) -> None:
    try:
        check_models(run.project, run.flow.but(steps=(_STEP,)), run.state)
    except ConfigError as error:
        raise ConfigError(str(error), "\nTo validate without a model, use --no-review.") from None


def _validated(
    run: Run, span: CommitRange, requests: CheckOptions, verdicts: CheckCache, found: CheckReport
) -> CheckReport:
    code, checks = run.store.code, run.workspaces.commands.checks
    if not checks:
        found = found.but(flags=("The change is unvalidated: the project has no validation commands.",))
    key = digest(run.workspaces, code)
    if not requests.again and verdicts.has_passed(key):
        return found.but(reason="This code has passed validation before.", reused=("validation",))
    verdicts.forget_pass(key)
    run.workspaces.shell.preflight()
    validation = validate(run.workspaces, code, span.base, run.log("validate"))
    run.state = updates.with_validation(run.state, validation, key)
    found = found.but(validation=validation.results)
    if red := "; ".join(result.command for result in validation.failures):
        return found.but(status=CheckStatus.RED, reason=f"Validation is red: {red}.")
    if rewritten := ", ".join(run.repo.objects.compare(code, validation.tree)):
        return found.but(
            status=CheckStatus.RED, reason=f"As committed, {rewritten} would be rewritten by {HOOK}."
        )
    if not validation.results:
        return found.but(reason="Nothing was run.")
    verdicts.keep_pass(key)
    return found.but(reason=f"{count(len(validation.results), 'check')} passed.")


def _reviewed(
    run: Run, span: CommitRange, requests: CheckOptions, verdicts: CheckCache, found: CheckReport
) -> CheckReport:
    model = model_for(run.project, _STEP.phase, _ROLE, requests.model)
    reviewer = f"{model}\n{run.project.library.roles[_ROLE].prompt}"
    start, review = span.base, None
    if not requests.again:
        review = verdicts.review_of(span.base, span.head, reviewer)
    if not requests.again and not review:
        start = verdicts.unreviewed_from(reviewer)
        review = verdicts.review_of(start, span.head, reviewer)
    if layout.code_of(run.repo.objects, start) == run.store.code:
        review = Review(verdict="approved", summary="Each part of it was approved before.")
    if review:
        return _judged(found.but(reused=(*found.reused, "review")), review)
    run.project.tell(f"Reviewing with {model}.")
    try:
        review = _ask(run, span, start)
    except (AgentError, Stop) as error:
        return found.but(
            status=CheckStatus.INCONCLUSIVE, reason=f"{found.reason} There is no review. {error}"
        )
    verdicts.keep_review(start, span.head, reviewer, review)
    return _judged(found, review)


def _ask(run: Run, span: CommitRange, start: Oid) -> Review:
    run.state = updates.with_fork(run.state, start)
    commits = span.commits[span.commits.index(start) + 1 :] if start in span.commits else span.commits
    messages = "\n".join(f"{commit[:12]} {run.repo.objects.message(commit)}" for commit in commits)
    call = AgentCall(run, _STEP, _ROLE, extra={"commit_messages": run.project.secrets.redact(messages)})
    run.permit()
    with run.workspaces.open(Use.WORK, span.head, call.log, set_up=call.runs_commands) as workspace:
        answer = call.answer(workspace)
    if isinstance(answer, AgentQuestion):
        raise AgentError(f"The reviewer asks: {answer.question}", "Answer it in a commit message.")
    if not isinstance(answer, Review):
        raise ConfigError("The reviewer role gives no review.", 'Set answer = "review" in its file.')
    return answer


def _judged(found: CheckReport, review: Review) -> CheckReport:
    status, said = {
        "approved": (CheckStatus.PASSED, "approved it"),
        "changes_requested": (CheckStatus.CHANGES_REQUESTED, "requests changes"),
        "blocked": (CheckStatus.BLOCKED, "blocked it"),
    }[review.verdict]
    return found.but(status=status, review=review, reason=f"{found.reason} The reviewer {said}.")
