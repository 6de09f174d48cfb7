"""After a merge: records as done each ready task whose work its base now holds. It merges nothing."""

from collections.abc import Iterator

from vibegit.errors import VibeError
from vibegit.flow import merge_rules
from vibegit.flow.commands import Options
from vibegit.flow.state import Status
from vibegit.git.merge import Merged, merge_trees
from vibegit.git.objects import Oid
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.lock import locked_run
from vibegit.tasks.report import Report
from vibegit.tasks.resume import final_report

_LOOK_BACK = 50


def notice_merged(project: Project) -> Iterator[Report]:
    for view in project.catalog.views():
        try:
            if _landing(view) and (report := _record(project, view)):
                yield report
        except VibeError as error:  # one task that is damaged or locked must not hide the others
            project.tell(f"{layout.branch(view.id)} was left as it is. {error}")


def _record(project: Project, view: TaskView) -> Report | None:
    with locked_run(project, view, Options()) as run:
        if (commit := _landing(run.store.view)) is None:  # it has moved on in another clone
            return None
        run.save(merge_rules.merged_by_hand(run.state, run.task, commit))
        return final_report(run)


def _landing(view: TaskView) -> Oid | None:
    """A commit of the base that merging the task would not change. That is so after a squash or rebase too."""
    repo, state = view.repo, view.state
    if state.status is not Status.READY or not (base := repo.ref(f"refs/heads/{view.task.base}")):
        return None
    fork = layout.code_of(repo.objects, state.fork)
    if fork == view.code:
        return None

    def merged_into(commit: Oid) -> tuple[bool, Merged]:
        code = layout.code_of(repo.objects, commit)
        merged = merge_trees(repo, fork, code, view.code, trusted=code)
        return merged.tree == code and not merged.conflicts, merged

    holds, merged = merged_into(base)
    if holds:
        return base
    if not merged.conflicts:
        return None
    # The merge may have come in together with later edits of the same lines.
    paths = (f":(literal){path}" for path in repo.objects.compare(fork, view.code))
    span = f"{state.fork}..{base}"
    earlier = repo.git("rev-list", f"-{_LOOK_BACK}", "--stdin", stdin="\n".join((span, "--", *paths)) + "\n")
    return next((commit for commit in earlier.split() if merged_into(commit)[0]), None)
