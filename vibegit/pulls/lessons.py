"""Reflects on a task whose pull request has ended, and opens the `[brain]` pull request."""

from vibegit.engine.run import Run
from vibegit.flow.documents import markdown
from vibegit.flow.events import PhaseReport
from vibegit.forges.errors import NothingToPropose, PullsForbidden
from vibegit.forges.escape import escape, escape_line
from vibegit.forges.records import Proposal, PullRequest
from vibegit.pulls.comments import conversation
from vibegit.pulls.context import ForgeContext, ForgeSnapshot
from vibegit.tasks import reflect


def reflect_and_propose(
    context: ForgeContext, run: Run, snapshot: ForgeSnapshot, phases: list[PhaseReport]
) -> bool:
    """False if it has to wait."""
    checks = context.forge.checks(snapshot.pull.head, context.own_jobs).each if snapshot.pull else ()
    given = {
        "checks": "\n".join(f"{check.name}: {check.state}" for check in checks),
        "comments": conversation(context, snapshot),
    }
    if not reflect.write(run, given, phases):
        return False
    lessons = reflect.lessons_of(run.store.view)
    reflect.close(run, _propose(context, run, snapshot.pull, lessons) if lessons else "")
    return True


def _propose(context: ForgeContext, run: Run, source: PullRequest | None, lessons: list[str]) -> str:
    """Returns the URL of the pull request with the lessons, or else their branch."""
    forge, branch = context.forge, reflect.branch_for(run.task.id)
    if known := forge.find_pull(branch):
        return known.url
    base = forge.default_branch()
    reflect.offer(run, base)
    lead = f"A model drew these lessons from {source.url if source else 'a task'}."
    use = "Once merged, they go into the prompts of related tasks. Edit or drop any that you doubt."
    proposal = Proposal(
        title=escape_line(reflect.title_for(run.store.view)),
        body=f"{lead} {use}\n\n{escape(markdown.bullets(lessons))}",
    )
    try:
        return forge.open_pull(branch, base, proposal, draft=False).url
    except (PullsForbidden, NothingToPropose):
        return branch
