"""Answers that are saved before their step is over, so that a crash does not have them paid for again."""

from typing import TypeVar

from vibegit.engine.run import Run
from vibegit.flow.definition import Step
from vibegit.flow.documents.answer import Answer

A = TypeVar("A", bound=Answer)


def keep(run: Run, step: Step, seat: str, answer: Answer) -> None:
    run.store.write_record(_file(step, seat), answer)
    run.store.update(opinions=run.state.opinions | {_file(step, seat): _occasion(run)})


def kept(run: Run, step: Step, seat: str, model: type[A]) -> A | None:
    """Only if this run was given it, about the code as it stands."""
    name = _file(step, seat)
    return run.store.view.record(name, model) if run.state.opinions.get(name) == _occasion(run) else None


def use_up(run: Run) -> None:
    for name in run.state.opinions:
        run.store.remove(name)
    run.store.update(opinions={})


def _file(step: Step, seat: str) -> str:
    return f"opinions/{step.name}.{seat}.json"


def _occasion(run: Run) -> str:
    return " ".join((run.state.run_id, run.store.code, *run.state.documents.values()))
