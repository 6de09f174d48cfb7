"""A respin: its flow's steps join the task's own flow, whose checks and gates then hold for the new code."""

import re

from vibegit.engine.answers import file_review
from vibegit.engine.run import Run
from vibegit.flow.definition import FlowKind
from vibegit.flow.documents.answers import Work
from vibegit.flow.documents.review import Review, ReviewIssue
from vibegit.flow.pull_state import ChangeRequest
from vibegit.text import fold, one_line

_BRIEF = (
    "These changes are wanted of the finished code. Make each. If you leave one undone, say why, and give its "
    'number in a list under "declined" in your answer.'
)


def request_change(run: Run, change: ChangeRequest, by: str | None) -> None:
    """`by` is the person who wants it. Their word reaches every later agent, so no review undoes it."""
    state = run.state
    if by:
        state = state.noted(f"A person, {one_line(by)}, asked for a change", change.detail, from_person=True)
    run.state = state.respins_with(waiting=(*state.respins.waiting, change))


def join(run: Run) -> str:
    """Takes up all that waits. Returns the step to start at."""
    library, before = run.project.library, run.state
    source = library.flow_source("respin")
    own = library.load(source, FlowKind.RESPIN)
    requests = (*before.respins.building, *(one.but(code=run.store.code) for one in before.respins.waiting))
    state = before.respins_with(
        waiting=(),
        due_at=None,
        asked=False,
        building=tuple(change.but(declined=False) for change in requests),
        flow_blob=source.blob,
        count=before.respins.count + 1,
    )
    library.remember(source)
    run.flow = run.flow_of(state)
    run.state = state.tracking_with(merge_permission=None)
    issues = (
        ReviewIssue(title=one.title, severity="high", location=one.location, detail=one.detail)
        for one in requests
    )
    file_review(run, Review(verdict="changes_requested", summary=_BRIEF, issues=tuple(issues)))
    return own.steps[0].name


def note_declined(run: Run, work: Work) -> None:
    """By number or by title, as models give either."""
    named = {fold(one) for one in work.declined}
    named |= {found[1] for one in named if (found := re.match(r"#?(\d+)", one))}
    requests = enumerate(run.state.respins.building, 1)
    marked = (
        change.but(declined=change.declined or bool(named & {str(n), fold(change.title)}))
        for n, change in requests
    )
    run.state = run.state.respins_with(building=tuple(marked))


def finish(run: Run) -> None:
    """For when the run has its result again. A change counts as made only if the code has changed in it."""
    respins, code = run.state.respins, run.store.code
    if not respins.building:
        return
    made = tuple(change for change in respins.building if change.code != code and not change.declined)
    left = tuple(change for change in respins.building if change not in made)
    run.state = run.state.respins_with(building=(), flow_blob=None, made=made, left=left)
    run.flow = run.flow_of(run.state)
    run.store.update(loops={name: turns for name, turns in run.state.loops.items() if name in run.flow.loops})
    for change in respins.building:
        flag = f"A respin left this undone: {one_line(change.title)}" if change in left else None
        run.state = run.state.flagged(f"undone {change.thread or change.title}", flag)
