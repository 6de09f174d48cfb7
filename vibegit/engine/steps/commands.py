"""The commands step: validation, with no model."""

from vibegit.engine import notes
from vibegit.engine.evidence import changed_tests
from vibegit.engine.run import Run
from vibegit.engine.steps.verify import flag_deleted_tests
from vibegit.engine.validation import HOOK, digest, validate
from vibegit.errors import DiskFull
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag, Validation
from vibegit.git.objects import Oid
from vibegit.store import disk
from vibegit.text import count

UNVALIDATED = "The change is unvalidated: the project has no validation commands."


def perform(run: Run, step: Step) -> StepResult:
    validation = check(run, run.store.code, run.state.fork, step.name)
    run.store.stage_code(validation.tree)
    flag_deleted_tests(run, changed_tests(run.repo.objects, run.base_code, validation.tree))
    if validation.failures:
        return StepResult(Outcome.RED, why_red(run, validation))
    if not run.workspaces.commands.checks:
        summary = "There are no validation commands, so none ran."
    elif digest(run.workspaces, validation.tree) in run.state.accepted:
        summary = "This code is red, and a person has accepted that."
    elif not validation.results:
        summary = "This code has passed before."
    else:
        summary = f"Green: {count(len(validation.results), 'check')} passed."
    return StepResult(Outcome.GREEN, summary)


def check(run: Run, code: Oid, base: Oid, label: str) -> Validation:
    """Validates `code` and records the result. Code that has passed is not run again."""
    run.flag(Flag.UNVALIDATED, UNVALIDATED, when=not run.workspaces.commands.checks)
    if digest(run.workspaces, code) in (*run.state.passed, *run.state.accepted):
        return Validation(tree=code)
    validation, by_hook = validate(run.workspaces, code, base, run.log(label))
    notes.report_left_out(run, by_hook)
    earlier = run.state.validation
    run.state = updates.with_validation(run.state, validation, digest(run.workspaces, validation.tree))
    if validation.failures and _lacked_space(run, validation, earlier):
        raise DiskFull("The disk is full, so the checks could not finish.", "Free some space.")
    return validation


def _lacked_space(run: Run, validation: Validation, earlier: Validation | None) -> bool:
    """A test may print that error for reasons of its own. With free space left, it is believed only once."""
    if disk.is_full(run.repo):
        return True
    if not _blames_disk(validation):
        return False
    again = earlier is not None and earlier.tree == validation.tree and _blames_disk(earlier)
    return disk.is_low(run.repo) or not again


def _blames_disk(validation: Validation) -> bool:
    return any(disk.is_blamed_in(result.output) for result in validation.failures)


def why_red(run: Run, validation: Validation) -> str:
    red = [result.command for result in validation.failures]
    before = {result.command for result in run.state.baseline.failures} if run.state.baseline else set()
    if red == [HOOK]:
        base = "The hook judges a diff, so it was not tried on the base."
    else:
        base = "The base was red too." if before.intersection(red) else "The base was not red there."
    return f"Validation is red: {'; '.join(red)}. {base}"
