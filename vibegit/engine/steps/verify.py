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
from vibegit.engine.evidence import Untrustworthy, collect_evidence
from vibegit.engine.run import Run
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents import evidence, markdown
from vibegit.flow.documents.answers import Criterion, Verification
from vibegit.flow.documents.evidence import Evidence, Proof, ProofStatus, TestChanges
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.git.pool import Use
from vibegit.text import fenced, fold, one_line
from vibegit.workspace.workspaces import CANNOT_START, describe

_FINDINGS = "verification.md"
_TABLE = "evidence.md"
_MAX_SCREENSHOTS = 8

Screenshots = dict[Path, Image]


def conclude(run: Run, step: Step, answer: Verification) -> StepResult:
    outcome, summary, details = Outcome(answer.verdict), one_line(answer.summary, 400), ""
    for stale in (evidence.FILE, _TABLE):
        run.store.remove(stale)
    if outcome not in (Outcome.FAILED, Outcome.NEEDS_HUMAN):
        claims = _claims(run, answer)
        try:
            found = collect_evidence(
                run.workspaces, run.store.code, run.state.fork, claims, run.log("evidence")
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
    return StepResult(outcome, summary or f"The {step.role}'s verdict is {outcome}.")


def flag_deleted_tests(run: Run, tests: TestChanges) -> None:
    names = one_line("; ".join(tests.deleted), 500)
    run.flag(Flag.DELETED_TESTS, f"The change deletes tests: {names}.", when=names)


def _judged(run: Run, verdict: Outcome, summary: str, found: Evidence) -> tuple[Outcome, str]:
    """The engine can make a verdict stricter, and never more lenient."""
    run.store.write_record(evidence.FILE, found)
    run.store.write(_TABLE, found.render())
    flag_deleted_tests(run, found.tests)
    proofs = found.criteria
    if failing := [proof for proof in proofs if proof.on_change and proof.on_change not in CANNOT_START]:
        return Outcome.FAILED, f"A criterion's command fails: {_names(failing)}."
    gap = "" if proofs else "There is no criterion, so nothing was shown."
    if unproven := [proof for proof in proofs if proof.status is ProofStatus.UNPROVEN]:
        gap = f"No passing command shows: {_names(unproven)}."
    run.flag(Flag.UNPROVEN, gap, when=verdict is Outcome.MOCKUP_MISMATCH)
    if verdict is Outcome.MOCKUP_MISMATCH:
        return verdict, summary
    if gap or verdict is Outcome.COVERAGE_INCOMPLETE:
        return Outcome.COVERAGE_INCOMPLETE, gap or summary
    proven = sum(proof.status is ProofStatus.PROVEN for proof in proofs)
    others = f", {len(proofs) - proven} passing before too" if proven < len(proofs) else ""
    return Outcome.PASSED, f"Criteria: {proven} proven{others}."


def _claims(run: Run, answer: Verification) -> list[Proof]:
    """The spec says what the criteria are. The verifier only supplies their commands."""
    spec = run.spec()
    if not spec or not spec.acceptance:
        return [Proof(criterion=given.criterion, command=given.command) for given in answer.criteria]
    wanted = spec.acceptance
    positions = [_position(given, wanted) for given in answer.criteria]
    commands: dict[int | None, list[str]] = {}
    for index, (position, given) in enumerate(zip(positions, answer.criteria, strict=True)):
        if position is None and len(positions) == len(wanted) and index not in positions:
            position = index  # reworded, but there is one for each
        commands.setdefault(position, []).append(given.command)
    return [
        Proof(criterion=text, command=_all_of(commands.get(index, []))) for index, text in enumerate(wanted)
    ]


def _all_of(commands: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, commands)))
    if len(distinct) == 1:
        return distinct[0]
    return " && ".join(f"sh -c {shlex.quote(command)}" for command in distinct)


def _position(given: Criterion, wanted: Sequence[str]) -> int | None:
    texts = [fold(text).rstrip(".") for text in wanted]
    if (text := fold(given.criterion).rstrip(".")) in texts:
        return texts.index(text)
    number = re.match(r"(\d{1,4})(?:[.):] |$)", text)
    return int(number[1]) - 1 if number and 1 <= int(number[1]) <= len(wanted) else None


def _names(proofs: Sequence[Proof]) -> str:
    return one_line("; ".join(proof.criterion.rstrip(".") for proof in proofs), 400)


def _details(found: Evidence) -> str:
    sections = []
    for proof in found.criteria:
        if proof.status is ProofStatus.UNPROVEN:
            transcript = fenced(f"$ {proof.command}\n{proof.output}")
            text = transcript if proof.command else "No test shows it. Add one."
            sections.append(markdown.section(f"Unproven: {markdown.inline(proof.criterion)}", text))
    return "".join(sections)


def take_screenshots(run: Run) -> Screenshots:
    """Saves them beside the logs. Takes none unless there is both a mockup and a command."""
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
        return _save_images(folder, log.with_suffix(""))


def _save_images(folder: Path, destination: Path) -> Screenshots:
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
