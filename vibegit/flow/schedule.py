"""Which subtasks may start, and what the end of one means for the others."""

from collections.abc import Collection
from graphlib import TopologicalSorter

from vibegit.flow.documents.plan import Plan
from vibegit.flow.state import SubtaskState, SubtaskStatus

Subtasks = tuple[SubtaskState, ...]


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._order = list(TopologicalSorter(dict(enumerate(plan.waits_for))).static_order())
        self._chain = [1] * len(plan.subtasks)
        for index in reversed(self._order):
            for earlier in plan.waits_for[index]:
                self._chain[earlier] = max(self._chain[earlier], self._chain[index] + 1)

    def startable(self, subtasks: Subtasks, busy: Collection[int]) -> list[int]:
        """Longest remaining chain first, then in plan order."""
        pending = {index for index, state in enumerate(subtasks) if state.status is SubtaskStatus.PENDING}
        free = [i for i in pending if i not in busy and pending.isdisjoint(self._plan.waits_for[i])]
        return sorted(free, key=lambda index: (-self._chain[index], index))

    def with_skips(self, subtasks: Subtasks) -> Subtasks:
        """Skips whatever depends, however indirectly, on a failed subtask. Mere order skips nothing."""
        result = list(subtasks)
        for index in self._order:
            lost = [result[other] for other in sorted(self._plan.needs[index]) if result[other].status.lost]
            if lost and result[index].status is SubtaskStatus.PENDING:
                fate = "failed" if lost[0].status is SubtaskStatus.FAILED else "was skipped"
                reason = f'It depends on "{lost[0].title}", which {fate}.'
                result[index] = result[index].but(status=SubtaskStatus.SKIPPED, reason=reason)
        return tuple(result)


def carried_over(plan: Plan, earlier: Subtasks) -> Subtasks:
    """The states for a new plan. A finished subtask that it repeats unchanged stays finished."""
    finished = {state.fingerprint: state for state in earlier if state.status.succeeded}
    fresh = (SubtaskState(title=subtask.title, fingerprint=subtask.fingerprint) for subtask in plan.subtasks)
    return tuple(finished.get(state.fingerprint, state) for state in fresh)


def reopened(subtasks: Subtasks) -> Subtasks:
    """Failed and skipped subtasks are pending again. A failed one keeps its reason for the next coder."""
    return tuple(map(_reopened, subtasks))


def _reopened(state: SubtaskState) -> SubtaskState:
    if not state.status.lost:
        return state
    return state.but(status=SubtaskStatus.PENDING, reason=state.reason if state.attempts else "")
