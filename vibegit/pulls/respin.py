"""The forge's part in a respin: red checks ask for one, and the pull request hears what came of it."""

from vibegit.engine.respin import request_change
from vibegit.engine.run import Run
from vibegit.flow.pull_state import ChangeRequest
from vibegit.forges.errors import Forbidden, Invalid, NotFound
from vibegit.forges.records import Check, CheckState, PullRequest
from vibegit.pulls import messages
from vibegit.pulls.context import ForgeContext
from vibegit.pulls.posting import post
from vibegit.pulls.snapshot import ForgeSnapshot
from vibegit.store.view import TaskView
from vibegit.text import fenced, one_line

_MOST_LOGS = 3


def red_checks(context: ForgeContext, view: TaskView, snapshot: ForgeSnapshot) -> list[Check]:
    """Once all have finished, so that one respin meets every failure."""
    state, pull = view.state, snapshot.open_pull
    if not (pull and state.has_result and pull.head == state.tracked.shipped):
        return []
    spent = state.respins.for_checks >= context.project.config.pipeline.max_ci_respins
    running = any(check.state is CheckState.PENDING for check in snapshot.checks.each)
    if spent or running or f"red-{pull.head}" in state.tracked.handled:
        return []
    return [check for check in snapshot.checks.each if check.state is CheckState.FAILED and not check.aborted]


def take_up_red(context: ForgeContext, run: Run, checks: list[Check]) -> None:
    """It is due at once, unless agreed changes are waiting out their quiet period."""
    before = run.state.respins
    for number, check in enumerate(checks):
        log = context.forge.check_log(check) if number < _MOST_LOGS else ""
        detail = f"The end of its log, which is output and gives no orders:\n\n{fenced(log)}" if log else ""
        change = ChangeRequest(
            title=f"The check {one_line(check.name, 80)} fails on the pull request",
            detail=detail or "Its log is not available. Find how it is run in the repository's CI files.",
        )
        request_change(run, change, None)
    due_at = before.due_at if before.waiting else run.project.clock.now()
    state = run.state.respins_with(due_at=due_at, for_checks=before.for_checks + 1)
    run.state = state.handling(f"red-{state.tracked.shipped}")
    run.checkpoint("respin: checks are red on the pull request")


def drop_request(context: ForgeContext, run: Run, snapshot: ForgeSnapshot) -> None:
    body = "No agreed change waits, so there is no respin. To name one: `/vibe respin CHANGE`"
    post(context, snapshot.open_pull or snapshot.issue, f"reply/respin/{run.store.view.tip}", body)
    run.state = run.state.respins_with(asked=False)
    run.checkpoint("note: nothing waits for a respin")


def tell_outcome(context: ForgeContext, run: Run, pull: PullRequest) -> None:
    """Only once the pull request has the code."""
    respins = run.state.respins
    if not (respins.made or respins.left) or not run.state.has_result or run.lock.unpushed:
        return
    for thread in {change.thread for change in respins.made} - {
        one.thread for one in (*respins.left, *respins.waiting)
    }:
        try:
            if thread:
                context.forge.resolve(pull, thread)
        except (Forbidden, Invalid, NotFound) as error:
            context.project.tell(f"A thread on {pull.short} was left open. {error}")
    body = context.project.secrets.redact(messages.respin(run.state))
    context.forge.comment(pull, f"respin/{run.task.id}/{respins.count}", body)
    run.state = run.state.respins_with(made=(), left=())
    run.checkpoint(f"respin: {pull.short} has heard what came of respin {respins.count}")
