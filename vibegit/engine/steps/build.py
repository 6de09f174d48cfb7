"""The build step: starts subtasks as they come free, and merges each result into the task's branch."""

from collections import Counter

from vibegit.engine import notes
from vibegit.engine.calls import AgentCall
from vibegit.engine.run import Run
from vibegit.engine.steps.attempts import Attempt, AttemptPool, SharedAttemptPool
from vibegit.errors import AgentError, Stop, VibeError
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion, Work
from vibegit.flow.documents.plan_markdown import render_subtask
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.schedule import Schedule
from vibegit.flow.state import Flag, SubtaskState, SubtaskStatus
from vibegit.git.merge import merge_trees
from vibegit.store import layout
from vibegit.text import clip, one_line


def perform(run: Run, step: Step) -> StepResult:
    return _Build(run, step).perform()


class _Build:
    def __init__(self, run: Run, step: Step) -> None:
        self._run = run
        self._step = step
        self._plan = run.plan()
        self._schedule = Schedule(self._plan)
        # Once either is set nothing more starts, but what is under way is seen to its end and kept.
        self._stop: VibeError | Stop | None = None
        self._misfit: str | None = None

    def perform(self) -> StepResult:
        run = self._run
        with (AttemptPool if run.pipeline.isolate_subtasks else SharedAttemptPool)(run) as pool:
            self._fill(pool)
            while pool.busy:
                for attempt in pool.finished():
                    self._settle(attempt)
                self._fill(pool)
        if self._misfit:
            return StepResult(outcome=Outcome.PLAN_INCONSISTENT, summary=self._misfit)
        if self._stop and any(one.status is SubtaskStatus.PENDING for one in run.state.subtasks):
            raise self._stop
        if run.state.questions:
            return StepResult(outcome=Outcome.WAITING, summary=notes.open_question(run))
        return self._result()

    def _fill(self, pool: AttemptPool) -> None:
        run = self._run
        if not (self._stop or self._misfit or run.state.questions):
            try:
                for index in self._schedule.startable(run.state.subtasks, pool.busy)[: pool.free_slots]:
                    run.permit()
                    pool.start(self._attempt(index))
            except Stop as stop:
                self._stop = stop
        run.lock.beat(running=tuple(pool.busy))

    def _attempt(self, index: int) -> Attempt:
        run, step = self._run, self._step
        subtask = run.state.subtasks[index]
        number = subtask.attempts + 1
        is_last = number >= run.pipeline.max_subtask_attempts > 1
        role = (step.last_role if is_last else None) or step.role or ""
        label = f"s{index + 1}-a{number}"
        run.emit(EventKind.SUBTASK_STARTED, f"{label}: {subtask.title}", subtask=subtask.title, role=role)
        call = AgentCall(
            run,
            step,
            role,
            label=label,
            extra={"subtask": render_subtask(self._plan, index), "earlier_attempt": subtask.reason},
            variables={"VIBE_SUBTASK": subtask.title, "VIBE_ATTEMPT": str(number)},
        )
        return Attempt(index, number, call, run.store.view.tip, run.store.code)

    def _settle(self, attempt: Attempt) -> None:
        run = self._run
        subtask = run.state.subtasks[attempt.index]
        attempt.call.account(subtask.title)
        if attempt.error and not isinstance(attempt.error, AgentError):
            self._stop = self._stop or attempt.error
            return
        if isinstance(attempt.answer, AgentQuestion):
            notes.put_question(run, attempt.call.name, attempt.answer)
            ending = "has a question"
        elif isinstance(attempt.answer, Work) and attempt.answer.status == "plan_inconsistent":
            self._misfit = (
                f'"{subtask.title}" cannot be built as planned. {one_line(attempt.answer.summary, 500)}'
            )
            ending = "does not fit the plan"
        else:
            ending = self._count(attempt, subtask.but(attempts=attempt.number))
        run.checkpoint(
            f"{self._step.phase}: s{attempt.index + 1}-a{attempt.number} {ending}: {subtask.title}"
        )

    def _count(self, attempt: Attempt, subtask: SubtaskState) -> str:
        try:
            subtask = subtask.but(status=self._integrate(attempt, subtask.title), reason="")
        except AgentError as error:
            subtask = self._failed(subtask.but(reason=clip(str(error), 4_000)))
        retried = subtask.status is SubtaskStatus.PENDING
        self._run.emit(
            EventKind.RETRY if retried else EventKind.SUBTASK_FINISHED,
            f"{subtask.title}: {'to be tried again' if retried else subtask.status}. {subtask.reason}",
            subtask=subtask.title,
            outcome=SubtaskStatus.FAILED if retried else subtask.status,
        )
        self._update(attempt.index, subtask)
        return SubtaskStatus.FAILED if retried else subtask.status

    def _integrate(self, attempt: Attempt, title: str) -> SubtaskStatus:
        """Raises AgentError with the reason why the attempt failed."""
        run, work, change = self._run, attempt.answer, attempt.change
        if attempt.error or not isinstance(work, Work):
            raise AgentError(str(attempt.error))
        notes.remember(run, layout.GOTCHAS, work.gotchas)
        if change is None:
            raise AgentError(f"The coder gave up: {work.summary}")
        if change.whole == attempt.start and not change.unkept and work.status == "done":
            raise AgentError(
                "The coder said done, but changed no file.",
                "A new file that git ignores counts only after `git add -f`.",
            )
        merged = merge_trees(
            run.repo,
            attempt.start,
            run.store.code,
            change.code,
            trusted=run.base_code,
            cancel_token=run.lock.cancel_token,
        )
        if merged.conflicts:
            raise AgentError(
                f"The change conflicts with work that was merged meanwhile, in {', '.join(merged.conflicts)}.",
                "That work is in the worktree now: redo the subtask on top of it, and keep it.",
            )
        run.store.stage_code(merged.tree)
        status = SubtaskStatus.UNCHANGED if change.code == attempt.start else SubtaskStatus.DONE
        notes.work_done(run, f"{title}: {status}", work)
        notes.report_left_out(run, change)
        return status

    def _failed(self, subtask: SubtaskState) -> SubtaskState:
        if subtask.attempts < self._run.pipeline.max_subtask_attempts:
            return subtask
        notes.remember(self._run, layout.GOTCHAS, [f'The subtask "{subtask.title}" failed. {subtask.reason}'])
        notes.progress(self._run, f"{subtask.title}: failed", subtask.reason)
        return subtask.but(status=SubtaskStatus.FAILED)

    def _update(self, index: int, subtask: SubtaskState) -> None:
        run = self._run
        before = (*run.state.subtasks[:index], subtask, *run.state.subtasks[index + 1 :])
        run.state = updates.with_subtasks(run.state, self._schedule.with_skips(before))
        for was, now in zip(before, run.state.subtasks, strict=True):
            if was != now:
                run.emit(EventKind.SUBTASK_SKIPPED, f"{now.title}: skipped. {now.reason}", subtask=now.title)
                notes.progress(run, f"{now.title}: skipped", now.reason)

    def _result(self) -> StepResult:
        run = self._run
        tally = Counter(subtask.status for subtask in run.state.subtasks)
        shown = (status for status in SubtaskStatus if tally[status] or status is SubtaskStatus.DONE)
        counts = f"Subtasks: {', '.join(f'{tally[status]} {status}' for status in shown)}."
        lost = [one for one in run.state.subtasks if one.status.lost]
        names = "; ".join(f"{one.title} ({one.status})" for one in lost)
        run.state = run.state.flagged(
            Flag.SUBTASKS, names and f"Not every subtask was built: {one_line(names, 500)}."
        )
        if lost and not tally[SubtaskStatus.DONE]:
            first = next(one for one in lost if one.status is SubtaskStatus.FAILED)
            return StepResult(
                outcome=Outcome.FAILED, summary=f"{counts} {first.title}: {one_line(first.reason, 400)}"
            )
        only_left_out = run.store.code == run.base_code and notes.has_left_out(run)
        run.state = run.state.flagged(
            Flag.ALL_LEFT_OUT, "All of the change was left out." if only_left_out else None
        )
        if not lost and not only_left_out and run.store.code == run.base_code:
            return StepResult(outcome=Outcome.UNCHANGED, summary=f"{counts} There is nothing to merge.")
        return StepResult(outcome=Outcome.DONE, summary=counts)
