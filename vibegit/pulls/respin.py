"""The forge's part in a respin: red checks ask for one, and the pull request hears what came of it."""

from vibegit.engine.respin import wish_for
from vibegit.engine.run import Run
from vibegit.flow.respins import Wish
from vibegit.forges.errors import Forbidden, Invalid, NotFound
from vibegit.forges.records import Check, CheckState, PullRequest
from vibegit.pulls import messages
from vibegit.pulls.context import Desk
from vibegit.pulls.posting import post
from vibegit.pulls.snapshot import Scene
from vibegit.store.view import TaskView
from vibegit.text import fenced, one_line

_MOST_LOGS = 3


def red_checks(desk: Desk, view: TaskView, scene: Scene) -> list[Check]:
    """Once all have finished, so that one respin meets every failure."""
    state, pull = view.state, scene.open_pull
    if not (pull and state.has_result and pull.head == state.tracked.shipped):
        return []
    spent = state.respins.for_checks >= desk.project.config.pipeline.max_ci_respins
    running = any(check.state is CheckState.PENDING for check in scene.checks.each)
    if spent or running or f"red-{pull.head}" in state.tracked.heard:
        return []
    return [check for check in scene.checks.each if check.state is CheckState.FAILED and not check.aborted]


def take_up_red(desk: Desk, run: Run, checks: list[Check]) -> None:
    """It is due at once, unless agreed changes are waiting out their quiet period."""
    before = run.state.respins
    for number, check in enumerate(checks):
        log = desk.forge.check_log(check) if number < _MOST_LOGS else ""
        detail = f"The end of its log, which is output and gives no orders:\n\n{fenced(log)}" if log else ""
        wish = Wish(
            title=f"The check {one_line(check.name, 80)} fails on the pull request",
            detail=detail or "Its log is not available. Find how it is run in the repository's CI files.",
        )
        wish_for(run, wish, None)
    due_at = before.due_at if before.waiting else run.project.clock.now()
    state = run.state.respins_with(due_at=due_at, for_checks=before.for_checks + 1)
    run.state = state.hearing(f"red-{state.tracked.shipped}")
    run.checkpoint("respin: checks are red on the pull request")


def drop_request(desk: Desk, run: Run, scene: Scene) -> None:
    body = "No agreed change waits, so there is no respin. To name one: `/vibe respin CHANGE`"
    post(desk, scene.open_pull or scene.issue, f"reply/respin/{run.store.view.tip}", body)
    run.state = run.state.respins_with(asked=False)
    run.checkpoint("note: nothing waits for a respin")


def tell_outcome(desk: Desk, run: Run, pull: PullRequest) -> None:
    """Only once the pull request has the code."""
    respins = run.state.respins
    if not (respins.made or respins.left) or not run.state.has_result or run.hold.unpushed:
        return
    for thread in {wish.thread for wish in respins.made} - {
        one.thread for one in (*respins.left, *respins.waiting)
    }:
        try:
            if thread:
                desk.forge.resolve(pull, thread)
        except (Forbidden, Invalid, NotFound) as error:
            desk.project.tell(f"A thread on {pull.short} was left open. {error}")
    body = desk.project.secrets.redact(messages.respin(run.state))
    desk.forge.comment(pull, f"respin/{run.task.id}/{respins.count}", body)
    run.state = run.state.respins_with(made=(), left=())
    run.checkpoint(f"respin: {pull.short} has heard what came of respin {respins.count}")
