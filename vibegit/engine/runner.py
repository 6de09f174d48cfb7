"""The one loop: perform a step, decide what follows, record both."""

import errno
from collections.abc import Callable

from vibegit.engine import notes, phase_hooks, respin, shipping
from vibegit.engine.documents import adopt_edits
from vibegit.engine.meter import OverBudget
from vibegit.engine.run import Run
from vibegit.engine.steps import agent, build, commands, gate, merge
from vibegit.errors import (
    Cancelled,
    DamagedTask,
    DiskFull,
    Interrupted,
    Paused,
    RepositoryError,
    Stop,
    TaskHeld,
    VibeError,
)
from vibegit.flow.definition import FlowKind, Step
from vibegit.flow.events import EventKind
from vibegit.flow.events import PhaseReport as PhaseReport
from vibegit.flow.outcomes import ERRORS, Outcome, StepKind
from vibegit.flow.routing import StepResult, decide, is_past
from vibegit.flow.state import DIFF, Pause, Status
from vibegit.text import one_line

_PERFORM: dict[StepKind, Callable[[Run, Step], StepResult]] = {
    StepKind.AGENT: agent.perform,
    StepKind.COMMANDS: commands.perform,
    StepKind.BUILD: build.perform,
    StepKind.MERGE: merge.perform,
}


class Runner:
    def __init__(self, run: Run, until: str | None = None) -> None:
        self._run = run
        self._until = until and run.flow.steps_of(until)[0].phase
        self._is_side_flow = run.flow.kind is FlowKind.SIDE
        self._open_phase: str | None = None
        self._phases: list[PhaseReport] = []

    def drive(self) -> list[PhaseReport]:
        """Goes on until the run stops. Only a broken repository or store, or a lost lease, raises."""
        run = self._run
        try:
            while run.state.status is Status.RUNNING:
                self._turn()
        except KeyboardInterrupt:
            self._break_off(Cancelled("Cancelled with Ctrl-C."))
        except DiskFull as error:
            self._break_off(Paused(str(error)))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._break_off(Paused("The disk is full. Free some space."))
        except (RepositoryError, DamagedTask, TaskHeld):
            raise
        except (Stop, VibeError) as cause:
            self._break_off(run.lock.cancel_token.cause if run.lock.cancel_token.is_set() else cause)
        return self._phases

    def _turn(self) -> None:
        run = self._run
        run.lock.cancel_token.check()
        if not self._is_side_flow:
            adopt_edits(run)
        step = run.flow.step(run.state.step)
        if self._has_reached_until():
            run.state = run.state.with_status(Status.PAUSED, f"Stopped after {self._until}, as asked.")
            run.store.update(pause=Pause.UNTIL, until=None)
            self._save(f"pause: {run.state.reason}")
        elif run.state.questions:
            self._wait("question", StepResult(outcome=Outcome.WAITING, summary=notes.open_question(run)))
        elif closed := run.closed_gate():
            if closed.shown.shows == DIFF:
                respin.finish(run)
            self._wait("gate", gate.announce(run, closed.shown))
        else:
            self._perform(step)

    def _has_reached_until(self) -> bool:
        if not self._until or self._open_phase:
            return False
        ran = any(report.phase == self._until for report in self._phases)
        return ran or is_past(self._run.flow, self._run.state, self._until)

    def _wait(self, what: str, result: StepResult) -> None:
        self._run.state = self._run.state.with_status(Status.WAITING, result.summary)
        self._save(f"{what}: {result.summary}")

    def _perform(self, step: Step) -> None:
        run = self._run
        if step.kind is StepKind.MERGE:  # what is finished may land, whatever it cost
            respin.finish(run)
        else:
            run.permit()
        if self._open_phase is None:
            phase_hooks.before_phase(run, step.phase)
            self._open_phase = step.phase
            run.store.update(gate=None)
            run.store.emit(EventKind.PHASE_STARTED, step.phase)
        result = _PERFORM[step.kind](run, step)
        run.state = decide(run.flow, run.state, step, result, run.pipeline)
        if result.outcome not in (Outcome.WAITING, *ERRORS):
            run.state = run.state.noted(step.name, one_line(result.summary, 600))
        leaves = run.state.status is not Status.RUNNING or run.state.phase != step.phase
        if leaves:
            self._close_phase(result.outcome, result.summary)
        self._save(f"{step.phase}: {result.summary}")
        if leaves:
            phase_hooks.after_phase(run, step.phase, result.outcome)

    def _close_phase(self, outcome: str, summary: str) -> None:
        if phase := self._open_phase:
            self._open_phase = None
            summary = self._run.project.secrets.redact(summary)
            report = PhaseReport(phase=phase, outcome=outcome, summary=summary, usage=self._run.meter.lap())
            self._phases.append(report)
            self._run.store.emit(
                EventKind.PHASE_FINISHED, summary, phase=phase, outcome=outcome, usage=report.usage
            )

    def _break_off(self, cause: Stop | VibeError) -> None:
        run = self._run
        if isinstance(cause, TaskHeld):
            raise cause
        if run.state.status is not Status.RUNNING:  # it came too late to change how the run ended
            return
        run.state = run.state.with_status(_status_for(cause), str(cause))
        if isinstance(cause, Paused):
            limit = cause.limit if isinstance(cause, OverBudget) else Pause.OUTSIDE
            run.store.update(pause=limit, resume_at=cause.until)
        self._close_phase(run.state.status, run.state.reason)
        self._save(f"{run.state.phase}: {run.state.status}. {run.state.reason}")

    def _save(self, message: str) -> None:
        if self._run.state.status is not Status.RUNNING and not self._is_side_flow:
            self._round_off()
        self._run.checkpoint(message)

    def _round_off(self) -> None:
        run = self._run
        if run.state.status.finished:
            run.store.update(until=None)
        if shipping.is_due(run.state):
            shipping.ship(run)
        run.store.announce_caveats()
        kind = EventKind.RUN_PAUSED if run.state.status is Status.PAUSED else EventKind.RUN_STOPPED
        run.store.emit(kind, run.state.reason, outcome=run.state.status)


def _status_for(cause: Stop | VibeError) -> Status:
    meanings = {Cancelled: Status.CANCELLED, Interrupted: Status.INTERRUPTED, Paused: Status.PAUSED}
    return next((status for kind, status in meanings.items() if isinstance(cause, kind)), Status.FAILED)
