"""The user's own commands before and after each phase."""

from collections.abc import Iterator, Sequence

from vibegit.engine.run import Run
from vibegit.errors import Cancelled
from vibegit.store import layout
from vibegit.text import clip


def before_phase(run: Run, phase: str) -> None:
    for said in _failures(run, run.project.config.hooks.before_phase, {"VIBE_PHASE": phase}):
        raise Cancelled(f"A before_phase hook stopped the run at {phase}: {said}")


def after_phase(run: Run, phase: str, outcome: str) -> None:
    """The phase is saved by now, so a failure here is only worth a word."""
    variables = {"VIBE_PHASE": phase, "VIBE_OUTCOME": outcome}
    for said in _failures(run, run.project.config.hooks.after_phase, variables):
        run.project.tell(f"An after_phase hook failed at {phase}: {said}")


def _failures(run: Run, commands: Sequence[str], variables: dict[str, str]) -> Iterator[str]:
    task = run.task.id
    for command in commands:
        finished = run.workspaces.shell.run(
            command,
            run.repo.here.cwd,
            timeout=run.workspaces.commands.timeout_secs,
            variables={"VIBE_TASK": task, "VIBE_RUN": run.state.run_id, "VIBE_BRANCH": layout.branch(task)}
            | variables,
            log=run.log("hooks"),
            confined=False,
        )
        if not finished.ok:
            yield clip(finished.output.strip(), 2_000) or f"`{command}` exited with {finished.exit_code}."
