"""The engine's part of a verify step: takes screenshots for the verifier, then runs the commands that it gives."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vibegit import tomlfile
from vibegit.agents.call import Image
from vibegit.engine import attachments
from vibegit.engine.evidence import Untrustworthy, gather
from vibegit.engine.run import Run
from vibegit.engine.workspace import CANNOT_START, describe
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents import evidence, markdown
from vibegit.flow.documents.answers import Criterion, Verification
from vibegit.flow.documents.evidence import Evidence, Proof, ProofStatus, TestChanges
from vibegit.flow.documents.spec import Spec
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.git.pool import Use
from vibegit.text import fenced, fold, one_line

_FINDINGS = "verification.md"
_TABLE = "evidence.md"
_MAX_SCREENSHOTS = 8

Screenshots = dict[Path, Image]


def conclude(run: Run, step: Step, answer: Verification) -> StepResult:
    outcome, summary, details = Outcome(answer.verdict), one_line(answer.summary, 400), ""
    for stale in (evidence.FILE, _TABLE):
        run.store.remove(stale)
    if outcome not in (Outcome.FAILED, Outcome.NEEDS_HUMAN):
        try:
            found = gather(
                run.workspaces, run.store.code, run.state.fork, _claims(run, answer), run.log("evidence")
            )
        except Untrustworthy as error:
            outcome, summary = Outcome.NEEDS_HUMAN, one_line(str(error), 600)
        else:
            outcome, summary = _judged(run, outcome, summary, found)
            details = _details(found)
    run.drop_saved_answers()
    report = f"# Verification\n\nOutcome: **{outcome}**\n\n{markdown.escape(answer.summary)}\n\n{details}"
    run.store.write(_FINDINGS, report.rstrip() + "\n")
    run.state = updates.with_findings(run.state, None if outcome is Outcome.PASSED else _FINDINGS)
    return StepResult(outcome=outcome, summary=summary or f"The {step.role}'s verdict is {outcome}.")


def flag_deleted_tests(run: Run, tests: TestChanges) -> None:
    names = one_line("; ".join(tests.deleted), 500)
    run.state = run.state.flagged(Flag.DELETED_TESTS, names and f"The change deletes tests: {names}.")


def _judged(run: Run, verdict: Outcome, said: str, found: Evidence) -> tuple[Outcome, str]:
    """The engine can make a verdict stricter, and never kinder."""
    run.store.write_record(evidence.FILE, found)
    run.store.write(_TABLE, found.render())
    flag_deleted_tests(run, found.tests)
    if failing := [one for one in found.criteria if one.on_change and one.on_change not in CANNOT_START]:
        return Outcome.FAILED, f"A criterion's command fails: {_names(failing)}."
    unproven = [one for one in found.criteria if one.status is ProofStatus.UNPROVEN]
    gap = f"No passing command shows: {_names(unproven)}." if unproven else ""
    gap = gap if found.criteria else "There is no criterion, so nothing was shown."
    run.state = run.state.flagged(Flag.UNPROVEN, gap if verdict is Outcome.MOCKUP_MISMATCH else None)
    if verdict is Outcome.MOCKUP_MISMATCH:
        return verdict, said
    if gap or verdict is Outcome.COVERAGE_INCOMPLETE:
        return Outcome.COVERAGE_INCOMPLETE, gap or said
    proven = sum(one.status is ProofStatus.PROVEN for one in found.criteria)
    before = len(found.criteria) - proven
    return Outcome.PASSED, f"Criteria: {proven} proven" + (
        f", {before} passing before too." if before else "."
    )


def _claims(run: Run, answer: Verification) -> list[Proof]:
    """The spec says what the criteria are. The verifier only supplies their commands."""
    view = run.store.view
    wanted = view.record("spec.json", Spec).acceptance if view.blob_id("spec.json") else ()
    if not wanted:
        return [Proof(criterion=one.criterion, command=one.command) for one in answer.criteria]
    given: dict[int | None, list[str]] = {}
    for one in answer.criteria:
        given.setdefault(_position(one, wanted), []).append(one.command)
    commands = {index: _all_of(lines) for index, lines in given.items()}
    if len(answer.criteria) == len(wanted):  # reworded, but one for each
        for index, one in enumerate(answer.criteria):
            if _position(one, wanted) is None:
                commands.setdefault(index, one.command)
    return [Proof(criterion=text, command=commands.get(index, "")) for index, text in enumerate(wanted)]


def _all_of(commands: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, commands)))
    return " && ".join(f"sh -c {shlex.quote(one)}" for one in distinct) if distinct[1:] else "".join(distinct)


def _position(given: Criterion, wanted: Sequence[str]) -> int | None:
    texts = [fold(text).rstrip(".") for text in wanted]
    if (text := fold(given.criterion).rstrip(".")) in texts:
        return texts.index(text)
    number = re.match(r"(\d{1,4})(?:[.):] |$)", text)
    return int(number[1]) - 1 if number and 1 <= int(number[1]) <= len(wanted) else None


def _names(proofs: Sequence[Proof]) -> str:
    return one_line("; ".join(one.criterion.rstrip(".") for one in proofs), 400)


def _details(found: Evidence) -> str:
    sections = []
    for one in found.criteria:
        if one.status is ProofStatus.UNPROVEN:
            seen = fenced(f"$ {one.command}\n{one.output}") if one.command else "No test shows it. Add one."
            sections.append(markdown.section(f"Unproven: {markdown.inline(one.criterion)}", seen))
    return "".join(sections)


def take_screenshots(run: Run) -> Screenshots:
    """By where each is kept, beside the logs. None unless there is both a mockup and a command."""
    workspaces, log = run.workspaces, run.log("screenshots")
    if not workspaces.commands.screenshot or not attachments.images(run.store.view):
        return {}
    commit = run.repo.commit(run.store.code, [run.state.fork], "Screenshot")
    with (
        workspaces.open(Use.CHECK, commit, log) as (worktree, failure),
        tempfile.TemporaryDirectory(dir=worktree.path.parent) as name,
    ):
        folder = Path(name)
        for command in workspaces.commands.screenshot:
            result = failure or workspaces.run(
                command, worktree, log, variables={"VIBE_SCREENSHOTS": name}, writable=[folder]
            )
            if result.exit_code:
                raise Untrustworthy(f"No screenshot could be taken. {describe(result)}")
        return _kept(folder, log.with_suffix(""))


def _kept(folder: Path, destination: Path) -> Screenshots:
    destination.mkdir(exist_ok=True)
    taken: Screenshots = {}
    for path in sorted(folder.iterdir()):
        # A link could lead to a file that the sandbox hid from the command.
        if len(taken) < _MAX_SCREENSHOTS and not path.is_symlink() and path.is_file():
            data = tomlfile.read(path, path.name, attachments.MAX_BYTES)
            if len(data) <= attachments.MAX_BYTES and (image := attachments.as_image(data)):
                taken[Path(shutil.copy(path, destination))] = image
    if not taken:
        raise Untrustworthy("The screenshot command left no image of at most 5 MB in $VIBE_SCREENSHOTS.")
    return taken
