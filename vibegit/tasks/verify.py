"""`vibe verify`: runs a task's evidence again, in any clone and with no model."""

from vibegit.engine.evidence import Untrustworthy, collect_evidence
from vibegit.flow.documents.evidence import Evidence, ProofStatus
from vibegit.models import Frozen
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.text import one_line
from vibegit.workspace.workspaces import Workspaces


class Verified(Frozen):
    faults: tuple[str, ...]
    """Why the evidence does not hold. Empty if it does."""
    evidence: Evidence | None = None
    """What was seen this time."""

    @property
    def verdict(self) -> str:
        if self.faults or not self.evidence:
            return "The evidence does not hold."
        proven = [proof.status is ProofStatus.PROVEN for proof in self.evidence.criteria]
        return f"The evidence holds. Criteria proven: {sum(proven)} of {len(proven)}."


def verify(project: Project, view: TaskView) -> Verified:
    """Only the commands are taken from the record. Set-up is this clone's own, and every result is new."""
    recorded = view.evidence
    if recorded is None:
        return _fault("The task has no evidence: its run had no verify phase, or did not finish it.")
    if not any(proof.command for proof in recorded.criteria):
        return _fault("The evidence has no criterion with a command, so it shows nothing.")
    if recorded.tree != view.code:
        again = f"Check it again: vibe restart {view.id} validate"
        return _fault(f"The code is no longer the code that was checked. {again}")
    if not project.repo.is_ancestor(recorded.base_commit, view.tip):
        return _fault("The evidence names a base that the task's branch does not hold.")
    log = project.repo.local_folder(f"logs/{view.id}") / "verify.log"
    with project.cancellable() as cancel_token:
        base = view.task.base_commit
        workspaces = Workspaces(project, project.shell(cancel_token), project.commands(base), base)
        workspaces.shell.preflight()
        try:
            seen = collect_evidence(workspaces, view.code, recorded.base_commit, recorded.criteria, log)
        except Untrustworthy as error:
            return _fault(str(error))
    faults = []
    for was, now in zip(recorded.criteria, seen.criteria, strict=True):
        if was.status is not now.status and (now.on_change or now.status is not ProofStatus.PROVEN):
            faults.append(f"{one_line(now.criterion)} was recorded as {was.status}, and is {now.status}.")
        elif now.on_change:
            faults.append(f"{one_line(now.criterion)} has a command that fails.")
    if not set(seen.tests.deleted) <= set(recorded.tests.deleted):
        faults.append("The change deletes tests that the record does not list.")
    return Verified(faults=tuple(faults), evidence=seen)


def _fault(text: str) -> Verified:
    return Verified(faults=(text,))
