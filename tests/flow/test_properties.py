"""What holds for any plan, and for any sequence of outcomes."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vibegit.config import Pipeline
from vibegit.flow.documents import plan_markdown
from vibegit.flow.documents.plan import Plan
from vibegit.flow.documents.spec import Spec
from vibegit.flow.gates import Decision, GateVerdict, closed_gate
from vibegit.flow.outcomes import ERRORS, OF_ANSWER, OF_STEP, AnswerKind, Outcome, StepKind
from vibegit.flow.profiles import Profile
from vibegit.flow.routing import StepResult, decide, move
from vibegit.flow.schedule import Schedule, carried_over
from vibegit.flow.state import RunState, Status, SubtaskStatus
from vibegit.flow.tags import Tag
from vibegit.project.library import Library

NOW = datetime(2026, 1, 1, tzinfo=UTC)
LIBRARY = Library(None, {})
PROSE = st.lists(
    st.sampled_from(["## Rollback", "### 1. x", "- Files: a", "\\# b", "```", "word", "", "  # c"])
).map("\n".join)


@st.composite
def plans(draw):
    phases, count = [], 0
    for size in draw(st.lists(st.integers(1, 5), min_size=1, max_size=4)):
        parallel = draw(st.booleans())
        order = draw(st.permutations(range(size))) if parallel else range(size)
        subtasks = []
        for place in range(size):
            allowed = [*range(count), *(count + other for other in order[: list(order).index(place)])]
            needs = draw(st.sets(st.sampled_from(allowed), max_size=3)) if allowed else ()
            names = [draw(st.sampled_from([f"TASK {need}", need + 1])) for need in needs]
            subtasks.append(
                {"title": f"task {count + place}", "depends_on": names, "description": draw(PROSE)}
            )
        phases.append({"parallel": parallel, "subtasks": subtasks})
        count += size
    return Plan.model_validate({"phases": phases, "summary": draw(PROSE), "rollback": draw(PROSE)})


@settings(max_examples=100)
@given(plans(), st.integers(1, 4), st.randoms(use_true_random=False))
def test_the_scheduler_respects_dependencies_and_order_and_ends_every_subtask(plan, slots, chance):
    schedule, states, busy = Schedule(plan), carried_over(plan, ()), []
    group_of = [number for number, group in enumerate(plan.phases) for _ in group.subtasks]
    while True:
        for index in schedule.startable(states, busy)[: slots - len(busy)]:
            assert all(states[need].status is SubtaskStatus.DONE for need in plan.needs[index])
            in_order = not plan.phases[group_of[index]].parallel
            ahead = (other for other in range(index) if in_order or group_of[other] < group_of[index])
            assert all(states[other].status is not SubtaskStatus.PENDING for other in ahead)
            busy.append(index)
        if not busy:
            break
        index = busy.pop(chance.randrange(len(busy)))
        ended = states[index].but(status=chance.choice([SubtaskStatus.DONE] * 3 + [SubtaskStatus.FAILED]))
        states = schedule.with_skips((*states[:index], ended, *states[index + 1 :]))

    for state, needs in zip(states, plan.needs, strict=True):
        assert state.status is not SubtaskStatus.PENDING
        assert (state.status is SubtaskStatus.SKIPPED) == any(states[need].status.lost for need in needs)


def test_the_longest_chain_starts_first():
    chain = [{"title": "x"}, {"title": "y", "depends_on": ["x"]}]
    plan = Plan.model_validate(
        {"phases": [{"parallel": True, "subtasks": [{"title": "a"}, {"title": "b"}, *chain]}]}
    )

    assert Schedule(plan).startable(carried_over(plan, ()), []) == [2, 0, 1]


@settings(max_examples=60)
@given(plans())
def test_a_plan_reads_back_from_its_markdown_whatever_its_text_holds(plan):
    again = plan_markdown.parse(plan_markdown.render(plan))

    assert again.waits_for == plan.waits_for
    assert again.needs == plan.needs
    assert again.rollback == plan.rollback
    assert [new.fingerprint for new in again.subtasks] == [old.fingerprint for old in plan.subtasks]


@given(PROSE, st.lists(st.sampled_from(["1. a", "- b", "## c", "d"]), min_size=1))
def test_a_spec_reads_back_from_its_markdown(summary, items):
    spec = Spec(summary=summary, requirements=items, acceptance=items)

    assert Spec.parse(spec.render()) == spec


@pytest.mark.parametrize("name", LIBRARY.flow_sources)
@settings(max_examples=150)
@given(
    st.sampled_from(Profile),
    st.sets(st.sampled_from(Tag)),
    st.sets(st.sampled_from(["spec", "plan", "merge"])),
    st.randoms(use_true_random=False),
)
def test_a_run_always_stops_and_no_step_runs_below_a_gate_whose_content_is_unapproved(
    name, profile, tags, gates, chance
):
    flow = LIBRARY.load(LIBRARY.flow_source(name))
    pipeline = Pipeline(approvals=gates, merge_strategy=chance.choice(["manual", "assisted"]))
    state = RunState(
        run_id="r", updated_at=NOW, flow=name, flow_blob="", step="", phase="", fork="", tags=tags
    )
    state = move(flow, state.but(profile=profile, status=Status.RUNNING), flow.steps[0].name, pipeline)
    content, approved, decisions, meddling = {"diff": "0"}, set(), [], 4
    writes = {AnswerKind.SPEC: "spec", AnswerKind.PLAN: "plan", AnswerKind.WORK: "diff"}

    for turn in range(1, 400):
        if state.status is not Status.RUNNING:
            return
        if meddling and chance.random() < 0.1:
            meddling -= 1
            content[chance.choice(sorted(content))] = f"edited {turn}"
        if closed := closed_gate(flow, state, pipeline, decisions, content.get):
            verdict = GateVerdict.REJECTED if meddling and chance.random() < 0.3 else GateVerdict.APPROVED
            decisions.append(Decision(shown=closed.shown, verdict=verdict, by="", at=NOW, via=""))
            if verdict is GateVerdict.APPROVED:
                approved.add((closed.step.name, content[closed.step.shows]))
            else:
                meddling -= 1
                state = decide(
                    flow, state, closed.step, StepResult(outcome=Outcome.REJECTED, summary=""), pipeline
                )
            continue
        for above in flow.steps[: flow.index(state.step)]:
            if above.approval in gates and above.shows in content:
                assert (above.name, content[above.shows]) in approved
        step = flow.step(state.step)
        kind = LIBRARY.roles[step.role].answer if step.role else None
        if kind in writes:
            content[writes[kind]] = str(turn)
        outcomes = OF_ANSWER[kind] if step.kind is StepKind.AGENT else OF_STEP[step.kind]
        onward = [one for one in (*outcomes, *ERRORS) if one in step.on and step.on[one].to in flow.phases]
        outcome = chance.choice([outcomes[0]] * 12 + onward * 12 + [*outcomes, *ERRORS])
        state = decide(flow, state, step, StepResult(outcome=outcome, summary=""), pipeline)
    pytest.fail("the run did not stop")
