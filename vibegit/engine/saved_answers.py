"""Answers that are saved before their step is over, so that a crash does not have them paid for again."""

from typing import TypeVar

from vibegit.engine.run import Run
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents.answer import Answer

A = TypeVar("A", bound=Answer)


def keep(run: Run, step: Step, reviewer: str, answer: Answer) -> None:
    run.store.write_record(_file(step, reviewer), answer)
    run.state = updates.with_saved_answers(
        run.state, run.state.saved_answers | {_file(step, reviewer): _occasion(run)}
    )


def kept(run: Run, step: Step, reviewer: str, model: type[A]) -> A | None:
    """Only if this run was given it, about the code as it stands."""
    name = _file(step, reviewer)
    return run.store.view.record(name, model) if run.state.saved_answers.get(name) == _occasion(run) else None


def use_up(run: Run) -> None:
    for name in run.state.saved_answers:
        run.store.remove(name)
    run.state = updates.with_saved_answers(run.state, {})


def _file(step: Step, reviewer: str) -> str:
    return f"opinions/{step.name}.{reviewer}.json"


def _occasion(run: Run) -> str:
    return " ".join((run.state.run_id, run.store.code, *run.state.documents.values()))
