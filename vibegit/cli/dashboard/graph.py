"""The subtasks as a graph: a row for each, and a line down to whatever waits for it."""

import heapq
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from rich.text import Text

from vibegit.cli.dashboard.theme import MUTED, SUBTASKS
from vibegit.flow.state import SubtaskStatus
from vibegit.tasks.report import SubtaskReport
from vibegit.text import one_line

_MAX_LANES = 10
_NODE = "*"


def draw(subtasks: Sequence[SubtaskReport], waits_for: Sequence[set[int]]) -> list[Text]:
    parents = _direct(waits_for)
    rows = list(_rows(parents))
    width = max((len(lines) for lines, _ in rows), default=0)
    if width > 2 * _MAX_LANES:  # too wide to follow by eye
        return [_row(_NODE, index, subtasks[index], after) for index, after in parents.items()]
    return [
        Text(lines, MUTED) if index is None else _row(lines.ljust(width), index, subtasks[index], set())
        for lines, index in rows
    ]


def _direct(waits_for: Sequence[set[int]]) -> dict[int, set[int]]:
    """Each subtask's parents, without the edges that others imply. In plan order, but parents first."""
    sorter = TopologicalSorter(dict(enumerate(waits_for)))
    sorter.prepare()
    free = sorted(sorter.get_ready())
    direct: dict[int, set[int]] = {}
    above: dict[int, set[int]] = {}
    while free:
        index = heapq.heappop(free)
        implied = set[int]().union(*(above[parent] for parent in waits_for[index]))
        direct[index], above[index] = waits_for[index] - implied, waits_for[index] | implied
        sorter.done(index)
        for freed in sorter.get_ready():
            heapq.heappush(free, freed)
    return direct


def _rows(parents: dict[int, set[int]]) -> Iterator[tuple[str, int | None]]:
    """A subtask keeps a lane until the last one that waits for it is drawn."""
    last_child = {parent: index for index, above in parents.items() for parent in above}
    lanes: dict[int, int] = {}
    previous = None
    for index, above in parents.items():
        joined = {lane for lane, owner in lanes.items() if owner in above}
        ending = {lane for lane in joined if last_child[lanes[lane]] == index}
        own = min(ending or set(range(len(lanes) + 1)) - lanes.keys())
        if own in lanes and lanes[own] == previous:  # or the two signs would touch, with no line between
            yield "".join("│ " if lane in lanes else "  " for lane in range(max(lanes) + 1)).rstrip(), None
        yield _lines(own, set(lanes), joined, ending), index
        lanes = {lane: owner for lane, owner in lanes.items() if lane not in ending}
        if index in last_child:
            lanes[own] = index
        previous = index


def _lines(own: int, open_: set[int], joined: set[int], ending: set[int]) -> str:
    left, right = min({own, *joined}), max({own, *joined})
    cells = []
    for lane in range(max({own, *open_}) + 1):
        onward = "─" if left <= lane < right else " "
        if lane in joined:
            signs = "╰┴╯" if lane in ending else "├┼┤"
            sign = signs[(lane > left) + (lane == right)]  # leftmost, between, or rightmost
        else:
            sign = "│" if lane in open_ else onward
        cells.append((_NODE if lane == own else sign) + onward)
    return "".join(cells).rstrip()


def _row(lines: str, index: int, subtask: SubtaskReport, after: set[int]) -> Text:
    sign, colour = SUBTASKS[subtask.status]
    left, _, right = lines.partition(_NODE)
    notes = [
        "" if subtask.status in (SubtaskStatus.DONE, SubtaskStatus.PENDING) else subtask.status,
        f"{subtask.attempts} attempts" if subtask.attempts > 1 else "",
        one_line(subtask.reason) if subtask.status.lost else "",
        f"after {', '.join(str(parent + 1) for parent in sorted(after))}" if after else "",
    ]
    return Text.assemble(
        (left, MUTED),
        (sign, f"bold {colour}"),
        (f"{right} {index + 1:2} ", MUTED),
        one_line(subtask.title),
        (f"  {', '.join(filter(None, notes))}".rstrip(), colour),
        no_wrap=True,
        overflow="ellipsis",
    )
