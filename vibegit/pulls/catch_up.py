"""Between two pieces of work, a held task hears what happened on the forge, and the forge hears how it stands."""

from vibegit.engine.run import Run
from vibegit.flow.state import Status
from vibegit.forges.errors import ForgeError, PullsForbidden
from vibegit.forges.escape import inert_line
from vibegit.pulls import merge, messages, status
from vibegit.pulls.commands import obey
from vibegit.pulls.context import Desk
from vibegit.pulls.early_approvals import withdraw_early_approvals
from vibegit.pulls.pull_request import propose
from vibegit.pulls.requests import outstanding
from vibegit.pulls.respin import tell_outcome
from vibegit.pulls.snapshot import Scene, read_scene


def catch_up(desk: Desk, run: Run) -> Scene:
    scene = read_scene(desk, run.store.view)
    merge.note_ending(run, scene.pull)
    if run.state.status is not Status.DONE:
        run.follow_base()
        _note_pushes(run)
    for order in outstanding(desk, run.store.view, scene):
        obey(desk, run, scene, order)
    return scene if run.hold.unpushed else _act_on_forge(desk, run, scene)


def _act_on_forge(desk: Desk, run: Run, scene: Scene) -> Scene:
    """What fails is left for the next wake-up, and never fails the run."""
    asides: list[str] = []
    settled = True
    try:
        # First, so that there is no moment at which the pull request is ready and such an approval counts.
        standing = withdraw_early_approvals(desk, run.store.view, scene)
        asides += map(messages.early_approval, standing)
        if pull := propose(desk, run, scene, asides):
            scene = scene.but(pull=pull)
            tell_outcome(desk, run, pull)
            if not standing:
                scene = scene.but(pull=merge.land(desk, run, scene, pull, asides))
    except PullsForbidden as refusal:
        asides += messages.pulls_forbidden(refusal)
    except ForgeError as error:
        desk.project.tell(f"The pull request is not up to date. {error}")
        asides.append(f"The pull request is not up to date. {inert_line(str(error), 500)}")
        settled = False
    status.show(desk, run, scene, asides, settled=settled)
    return scene


def _note_pushes(run: Run) -> None:
    """A person's commits are merged in by now. What waits at a gate, or to merge, may have changed with them."""
    before, head = run.state, run.store.publisher.head
    if before.tracked.shipped and head and head != before.tracked.shipped:
        again = before.tracked.asked_to_resume or before.status is Status.READY
        run.state = before.tracking_with(shipped=head, asked_to_resume=again)
    if before.status is Status.WAITING and before.gate:
        closed = run.closed_gate()
        if closed is None or closed.shown != before.gate:
            run.state = run.state.tracking_with(asked_to_resume=True)
    if run.state != before:
        run.checkpoint("sync: a person pushed to the branch")
