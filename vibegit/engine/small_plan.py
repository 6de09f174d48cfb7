"""The plan of a task that the rule for small tasks calls trivial. The engine writes it, so no planner is paid."""

import re

from vibegit.engine.run import Run
from vibegit.flow.documents.plan import Group, Plan, Subtask
from vibegit.flow.profiles import Profile, ProfileSource

_WORD = re.compile(r"[\w.@/+-]*\w")


def plan_without_model(run: Run) -> Plan | None:
    """Only the first plan. One that a person rejected, or that a coder could not build, goes to the planner."""
    state = run.state
    if state.profile is not Profile.TRIVIAL or state.profile_source is not ProfileSource.RULE:
        return None
    if "plan" in state.documents:
        return None
    subtask = Subtask(
        title=run.task.title,
        description="Make the small change that the task asks for, and no other.",
        files=_named_files(run),
    )
    return Plan(
        summary="The rule for small tasks calls this one trivial, so no planner was asked.",
        phases=(Group(subtasks=(subtask,)),),
    )


def _named_files(run: Run) -> tuple[str, ...]:
    """The tracked files that the task names, from the folder that it was asked in or else from the root."""
    root = run.project.tracked_files(run.store.code)
    found = []
    for word in _WORD.findall(run.task.text):
        for folder in (root.below(run.task.folder), root):
            # People write README or LICENSE without the file's ending.
            names = [name for name in folder.names if word.isupper() and name.partition(".")[0] == word]
            if files := [folder.below(name).path for name in names or [word] if folder.read(name)]:
                found += files
                break
    return tuple(dict.fromkeys(found))
