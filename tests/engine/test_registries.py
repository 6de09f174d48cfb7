"""The engine's tables agree with what a flow file may name."""

from vibegit.engine import prompt_sections
from vibegit.engine.steps.registry import PERFORM
from vibegit.flow.definition import SECTIONS
from vibegit.flow.outcomes import OF_STEP, StepKind


def test_every_kind_of_step_but_the_gate_can_be_performed():
    assert set(PERFORM) == set(StepKind) - {StepKind.GATE}


def test_every_kind_of_step_but_the_agents_lists_its_outcomes():
    assert set(OF_STEP) == set(StepKind) - {StepKind.AGENT}


def test_a_flow_may_name_every_prompt_section():
    assert set(prompt_sections.MAKERS) <= set(SECTIONS)
