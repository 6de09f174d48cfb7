"""All that the forge holds about one task, read at one moment."""

from datetime import datetime

from vibegit.flow.pull_state import Origin
from vibegit.forges.records import Checks, Issue, PullRequest, PullState, Remark
from vibegit.models import Frozen
from vibegit.pulls.context import ForgeContext
from vibegit.store import layout
from vibegit.store.view import TaskView
from vibegit.tasks.waits import wait_mark


class ForgeSnapshot(Frozen):
    issue: Issue | None
    pull: PullRequest | None
    remarks: tuple[Remark, ...]
    checks: Checks
    """Of the open pull request, once it has finished code."""
    successor: Origin | None
    """Of the next task that was made from the same issue."""

    @property
    def open_pull(self) -> PullRequest | None:
        return self.pull if self.pull and self.pull.state is PullState.OPEN else None

    def own(self, mark: str) -> Remark | None:
        return next((remark for remark in self.remarks if remark.mark == mark), None)

    def notice_time(self, view: TaskView) -> datetime | None:
        """When the task's present wait was announced. That is stored too, since another token may have posted it."""
        if (mark := wait_mark(view)) is None:
            return None
        stored = view.state.tracked.notice
        notice = stored if stored and stored.mark == mark else self.own(mark)
        return notice.at if notice else None


def read_snapshot(context: ForgeContext, view: TaskView) -> ForgeSnapshot:
    forge, origin = context.forge, view.task.origin
    issue = forge.issue(origin.number) if origin else None
    pull = forge.find_pull(layout.branch(view.id))
    checked = pull and pull.state is PullState.OPEN and view.state.tracked.shipped
    checks = forge.checks(pull.head, context.own_jobs) if pull and checked else Checks(each=())
    remarks, successor = forge.remarks(issue, pull), _successor(context, view, issue) if issue else None
    return ForgeSnapshot(issue=issue, pull=pull, remarks=remarks, checks=checks, successor=successor)


def _successor(context: ForgeContext, view: TaskView, issue: Issue) -> Origin | None:
    later = (one for one in context.project.catalog.views(f"{issue.number}-") if turn_of(one) > turn_of(view))
    origins = (one.task.origin for one in sorted(later, key=turn_of))
    return next((origin for origin in origins if origin and origin.number == issue.number), None)


def turn_of(view: TaskView) -> tuple[int, str]:
    """Orders the tasks of one issue: 7, 7-2, and so on to 7-10."""
    return len(view.id), view.id
