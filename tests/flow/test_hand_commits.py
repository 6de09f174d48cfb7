"""Where a run goes back to after a commit made by hand."""

import pytest

from tests.support.states import FLOW, PIPELINE, state_with
from vibegit.flow import hand_commits
from vibegit.flow.definition import Flow
from vibegit.flow.state import Status
from vibegit.project.library import Library

ANSWERS = {name: role.answer for name, role in Library(None, {}).roles.items()}
STEPS = {
    "attack": {"role": "challenger"},
    "build": {"kind": "build", "role": "coder"},
    "validate": {"kind": "commands"},
    "review": {"role": "reviewer"},
}


def flow_of(*names):
    return Flow.model_validate({"kind": "task", "steps": [{"name": name, **STEPS[name]} for name in names]})


def target(step, flow=FLOW, tags=()):
    state = state_with(Status.RUNNING).but(step=step, tags=tags)
    return hand_commits.step_to_repeat(state, flow, ANSWERS, PIPELINE)


@pytest.mark.parametrize("step", ["qa", "verify", "merge"])
def test_a_run_past_its_validation_goes_back_to_it(step):
    assert target(step) == "validate"


@pytest.mark.parametrize("step", ["plan", "build", "validate"])
def test_a_run_whose_checks_are_still_to_come_stays(step):
    assert target(step) is None


def test_the_tag_skip_review_leaves_it_to_the_merge_step():
    assert target("merge", tags=("skip-review",)) is None


def test_a_review_of_the_plan_is_no_review_of_code():
    assert target("merge", flow_of("attack", "build", "validate")) is None


def test_a_review_above_the_validation_is_not_left_out():
    assert target("merge", flow_of("build", "review", "validate")) == "review"
