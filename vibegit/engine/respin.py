"""A respin: its flow's steps join the task's own flow, whose checks and gates then hold for the new code."""

import re

from vibegit.engine.answers import file_review
from vibegit.engine.run import Run
from vibegit.flow.definition import FlowKind
from vibegit.flow.documents.answers import Work
from vibegit.flow.documents.review import Issue, Review
from vibegit.flow.respins import Wish
from vibegit.text import fold, one_line

_BRIEF = (
    "These changes are wanted of the finished code. Make each. If you leave one undone, say why, and give its "
    'number in a list under "declined" in your answer.'
)


def wish_for(run: Run, wish: Wish, by: str | None) -> None:
    """`by` is the person who wants it. Their word reaches every later agent, so no review undoes it."""
    state = run.state
    if by:
        state = state.noted(f"A person, {one_line(by)}, asked for a change", wish.detail, from_person=True)
    run.state = state.respins_with(waiting=(*state.respins.waiting, wish))


def join(run: Run) -> str:
    """Takes up all that waits. Returns the step to start at."""
    library, before = run.project.library, run.state
    source = library.flow_source("respin")
    own = library.load(source, FlowKind.RESPIN)
    wishes = (*before.respins.building, *(one.but(code=run.store.code) for one in before.respins.waiting))
    state = before.respins_with(
        waiting=(),
        due_at=None,
        asked=False,
        building=tuple(wish.but(declined=False) for wish in wishes),
        flow_blob=source.blob,
        count=before.respins.count + 1,
    )
    library.remember(source)
    run.flow = run.flow_of(state)
    run.state = state.tracking_with(clearance=None)
    issues = (
        Issue(title=one.title, severity="high", location=one.location, detail=one.detail) for one in wishes
    )
    file_review(run, Review(verdict="changes_requested", summary=_BRIEF, issues=tuple(issues)))
    return own.steps[0].name


def note_declined(run: Run, work: Work) -> None:
    """By number or by title, as models give either."""
    named = {fold(one) for one in work.declined}
    named |= {found[1] for one in named if (found := re.match(r"#?(\d+)", one))}
    wishes = enumerate(run.state.respins.building, 1)
    marked = (
        wish.but(declined=wish.declined or bool(named & {str(n), fold(wish.title)})) for n, wish in wishes
    )
    run.state = run.state.respins_with(building=tuple(marked))


def finish(run: Run) -> None:
    """For when the run has its result again. A change counts as made only if the code has changed in it."""
    respins, code = run.state.respins, run.store.code
    if not respins.building:
        return
    made = tuple(wish for wish in respins.building if wish.code != code and not wish.declined)
    left = tuple(wish for wish in respins.building if wish not in made)
    run.state = run.state.respins_with(building=(), flow_blob=None, made=made, left=left)
    run.flow = run.flow_of(run.state)
    run.store.update(loops={name: turns for name, turns in run.state.loops.items() if name in run.flow.loops})
    for wish in respins.building:
        flag = f"A respin left this undone: {one_line(wish.title)}" if wish in left else None
        run.state = run.state.flagged(f"undone {wish.thread or wish.title}", flag)
