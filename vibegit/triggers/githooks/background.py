"""Runs a task that a hook has woken, in a process that outlives the git command."""

import os
import subprocess
import sys
from pathlib import Path

from vibegit.engine.run import Run
from vibegit.errors import ConfigError, TaskHeld
from vibegit.flow import lifecycle
from vibegit.flow.commands import Options
from vibegit.flow.state import Status
from vibegit.git.repository import Repository
from vibegit.process.environment import without_git_variables
from vibegit.project.project import Project
from vibegit.tasks.lock import locked_run
from vibegit.tasks.query import locate
from vibegit.tasks.report import Report
from vibegit.tasks.resume import continue_run, final_report


def detach(repo: Repository, task_id: str) -> Path:
    """Starts `vibe hooks work`, and returns its log. Git would wait for a child that kept its streams."""
    log = repo.local_folder(f"logs/{task_id}") / "0000-hook.log"
    work = [sys.executable, "-P", "-m", "vibegit", "hooks", "work", "--", task_id]
    with log.open("ab") as output:
        # The shell exits at once, so the run has no git command among its parents, and may merge.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *work],
            check=True,
            cwd=repo.here.cwd,
            env=without_git_variables(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return log


def run_if_wanted(project: Project, task_id: str, *, push: bool = False) -> Report | None:
    """None if another process holds the task's lock. Only under the lock is it known whether to run."""
    try:
        with locked_run(project, locate(project, task_id), Options(push=push)) as run:
            return _continue(run) if run.state.wants_runner else final_report(run)
    except TaskHeld as held:
        project.tell(str(held))
        return None


def _continue(run: Run) -> Report:
    """Nobody reads this process's output, so a run that cannot start says why on its branch."""
    try:
        return continue_run(run)
    except ConfigError as error:
        reason = f"A git hook could not start it. {error} Then: vibe requeue {run.task.id} --no-resume"
        run.save(lifecycle.stop(run.state, Status.FAILED, reason, "start"))
        return final_report(run)
