"""Runs each criterion's command on the change, and on the base plus the change's test files."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from vibegit.errors import VibeError
from vibegit.flow.documents.evidence import Evidence, Proof, ProofStatus, TestChanges
from vibegit.flow.state import CommandResult
from vibegit.flow.testfiles import is_test_file, may_hold_tests, tests_in
from vibegit.git.objects import Entry, Objects, Oid
from vibegit.git.pool import Use
from vibegit.store import layout
from vibegit.text import printable
from vibegit.workspace.workspaces import Workspaces, describe


class Untrustworthy(VibeError):
    """The commands could not be run in a way that proves anything."""


def collect_evidence(
    workspaces: Workspaces, code: Oid, base: Oid, claims: Sequence[Proof], log: Path
) -> Evidence:
    """Only the criterion and the command of each claim are used."""
    objects = workspaces.repo.objects
    base_tree = layout.code_of(objects, base)
    changes = objects.compare(base_tree, code)
    tests = {path: change.new for path, change in changes.items() if change.new and is_test_file(path)}
    overlaid = objects.edit(base_tree, tests)
    after = _run_each(workspaces, code, base, (claim.command for claim in claims), log)
    passing = (command for command, result in after.items() if not result.exit_code)
    before = _run_each(workspaces, overlaid, base, passing, log)
    proofs = (_proof(claim, after.get(claim.command), before.get(claim.command)) for claim in claims)
    return Evidence(
        tree=code,
        base_commit=base,
        base_tree=base_tree,
        overlaid_tree=overlaid,
        criteria=tuple(proofs),
        tests=changed_tests(objects, base_tree, code),
    )


def changed_tests(objects: Objects, old: Oid, new: Oid) -> TestChanges:
    """A test that only moved to another file is not deleted, and a file that only gained tests is not edited."""
    changes = {path: change for path, change in objects.compare(old, new).items() if may_hold_tests(path)}
    texts = {path: [_text(objects, side) for side in change] for path, change in changes.items()}
    found = {path: [tests_in(text) for text in sides] for path, sides in texts.items()}
    remaining = {text for _, now in found.values() for bodies in now.values() for text in bodies}
    lost = Counter(name for was, _ in found.values() for name, bodies in was.items() for _ in bodies)
    lost.subtract(name for _, now in found.values() for name, bodies in now.items() for _ in bodies)
    moved = {change.new for change in changes.values()}
    deleted: list[str] = []
    edited: list[str] = []
    for path, change in changes.items():
        was, now = found[path]
        touched = [name for name, bodies in was.items() if not remaining.issuperset(bodies)]
        for name in touched:
            (deleted if lost[name] > 0 else edited).append(f"{path}: {name}")
        if touched or change.old is None or not is_test_file(path):
            continue
        if change.new is None and not was and change.old not in moved:
            deleted.append(path)
        elif change.new and _lines_differ(*texts[path], keeps_tests=bool(was and now)):
            edited.append(path)
    return TestChanges(deleted=tuple(map(printable, deleted)), edited=tuple(map(printable, edited)))


def _lines_differ(before: str, after: str, *, keeps_tests: bool) -> bool:
    """Outside single tests: a helper or fixture changed, or all of the file's tests are now skipped."""
    old, new = (set(map(str.strip, text.splitlines())) for text in (before, after))
    gone = [line for line in old - new if not line.startswith(("import ", "from ", "use "))]
    return not keeps_tests or any(gone) or any("skip" in line.casefold() for line in new - old)


def _text(objects: Objects, entry: Entry | None) -> str:
    return objects.blob(entry.oid).decode("utf-8-sig", errors="replace") if entry and entry.is_file else ""


def _run_each(
    workspaces: Workspaces, code: Oid, base: Oid, commands: Iterable[str], log: Path
) -> dict[str, CommandResult]:
    """Each starts from the exact tree, so that none can affect another."""
    results: dict[str, CommandResult] = {}
    if not (distinct := list(dict.fromkeys(filter(None, commands)))):
        return results
    commit = workspaces.repo.commit(code, [base], "Verify")
    with workspaces.open(Use.CHECK, commit, log) as (worktree, failed_setup):
        if failed_setup:
            raise Untrustworthy(f"No evidence can be had, since set-up fails. {describe(failed_setup)}")
        for command in distinct:
            if results:
                worktree.reset(commit)
            results[command] = workspaces.run(command, worktree, log)
    return results


def _proof(claim: Proof, after: CommandResult | None, before: CommandResult | None) -> Proof:
    proof = Proof(criterion=claim.criterion, command=claim.command)
    if after is None:
        return proof
    if before is None:
        return proof.but(on_change=after.exit_code, output=after.output)
    status = ProofStatus.PROVEN if before.exit_code else ProofStatus.PASSING_BEFORE
    return proof.but(on_change=after.exit_code, on_base=before.exit_code, status=status)
