"""What `vibe list` prints: the tasks, and warnings of the conflicts that their merges would meet."""

import json
from collections.abc import Sequence

import typer

from vibegit.cli import render
from vibegit.flow.state import Status
from vibegit.project.project import Project
from vibegit.store.view import TaskView
from vibegit.tasks.conflicts import CollisionFinder, Collisions
from vibegit.tasks.report import Report

_WARNINGS_EACH = 3


def show(project: Project, tasks: Sequence[tuple[Report, TaskView]], *, as_json: bool) -> None:
    reports = [report for report, _ in tasks]
    found = CollisionFinder(project).find(view for report, view in tasks if report.status is Status.READY)
    if as_json:
        print(json.dumps([_fields(one, found.get(one.task_id, Collisions())) for one in reports], indent=2))
        return
    render.table(reports)
    if lines := [line for task, collisions in found.items() for line in _lines(task, collisions.warnings)]:
        typer.echo("\n".join(("", *lines)))


def _fields(report: Report, collisions: Collisions) -> dict[str, object]:
    warned = report.but(warnings=(*report.warnings, *collisions.warnings))
    return warned.model_dump(mode="json") | collisions.model_dump(mode="json", include={"conflicts"})


def _lines(task: str, warnings: list[str]) -> list[str]:
    shown, rest = warnings[:_WARNINGS_EACH], warnings[_WARNINGS_EACH:]
    shown += [f"And {len(rest)} more: vibe list --json"] if rest else []
    return [render.paint(f"Warning for {task}: {warning}", "yellow") for warning in shown]
