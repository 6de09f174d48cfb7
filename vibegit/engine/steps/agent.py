"""The agent step: one role does one job, or a panel of reviewers works side by side."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from vibegit.engine import answers, notes
from vibegit.engine.evidence import Untrustworthy
from vibegit.engine.executor import Inconclusive, run_jobs
from vibegit.engine.jobs import Job, JobResult, job_for
from vibegit.engine.run import Run
from vibegit.engine.steps import verify
from vibegit.engine.steps.merge import on_newest_base
from vibegit.errors import AgentError
from vibegit.flow import respins
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion, Verification, Work
from vibegit.flow.documents.review import Review, combined
from vibegit.flow.outcomes import AnswerKind, Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.flow.tags import Tag
from vibegit.git.merge import with_markers
from vibegit.git.objects import Oid
from vibegit.store import layout
from vibegit.text import one_line, printable
from vibegit.workspace.protected_paths import Change


class _Agent(NamedTuple):
    name: str
    role: str
    model: str | None = None


def perform(run: Run, step: Step) -> StepResult:
    try:
        return _AgentStep(run, step).perform()
    except Untrustworthy as error:
        return StepResult(Outcome.NEEDS_HUMAN, one_line(str(error), 600))
    except Inconclusive as error:
        return StepResult(Outcome.INCONCLUSIVE, str(error))
    except AgentError as error:
        return StepResult(Outcome.ERROR, str(error))


def _agents(run: Run, step: Step) -> list[_Agent]:
    agents = [_Agent(role, role) for role in step.roles or [step.role or ""]]
    if step.second_opinion:
        model, is_small = run.pipeline.second_opinion, Tag.SMALL in run.traits
        run.flag(Flag.SECOND_OPINION, "The tag small dropped the second opinion.", when=model and is_small)
        if model and not is_small:
            agents.append(_Agent("second-opinion", agents[0].role, model))
    return agents


class _AgentStep:
    def __init__(self, run: Run, step: Step) -> None:
        self._run = run
        self._step = step
        self._agents = _agents(run, step)
        self._role = self._agents[0].role
        self._kind = run.project.library.roles[self._role].answer
        self._screenshots: verify.Screenshots = {}
        # For a resolver: the base commit that is merged into its worktree, and the files that conflict.
        self._base: Oid | None = None
        self._conflicts: tuple[str, ...] = ()

    def perform(self) -> StepResult:
        run = self._run
        if len(self._agents) > 1:
            return self._review_together()
        if self._kind is AnswerKind.ASSESSMENT and (known := answers.assess_without_model(run)):
            return known
        if self._kind is AnswerKind.VERIFICATION:
            if saved := run.saved_answer(self._step, self._role, Verification):
                return verify.conclude(run, self._step, saved)
            self._screenshots = verify.take_screenshots(run)
        maker = partial(self._make_job, self._agents[0])
        return run_jobs(run, [maker], self._accept, run.pipeline.max_phase_retries)[0]

    def _review_together(self) -> StepResult:
        """Asks each reviewer that has no saved answer. The findings are merged, and the strictest verdict wins."""
        run, step = self._run, self._step
        due = [agent for agent in self._agents if not run.saved_answer(step, agent.name, Review)]
        makers = [partial(self._make_job, agent) for agent in due]
        run_jobs(run, makers, self._save_question, run.pipeline.max_phase_retries)
        if run.state.questions:
            return notes.wait_for_answer(run)
        saved = {agent.name: run.saved_answer(step, agent.name, Review) for agent in self._agents}
        run.drop_saved_answers()
        return answers.record(run, step, combined({name: review for name, review in saved.items() if review}))

    def _save_question(self, result: JobResult) -> None:
        if isinstance(result.answer, AgentQuestion):
            notes.put_question(self._run, result.job.role_name, result.answer)
            self._run.checkpoint(f"{self._step.phase}: {result.job.save_as} has a question")

    def _make_job(self, agent: _Agent, failure: str) -> Job:
        run = self._run
        commit, code = run.store.view.tip, run.store.code
        if self._kind is AnswerKind.RESOLUTION:
            base, merged = on_newest_base(run)
            self._base, self._conflicts = base.tip, merged.conflicts
            tip, code = run.store.view.tip, merged.tree
            tree = layout.with_tasks_of(run.repo.objects, code, tip)
            commit = run.repo.commit(tree, [tip, base.tip], "Resolve")
        extra = {
            "screenshots": "\n".join(map(str, self._screenshots)),
            "conflicts": printable("\n".join(self._conflicts)),
            "earlier_attempt": failure,
        }
        job = job_for(run, self._step, agent.role, extra, label=agent.name, model=agent.model)
        # The step goes on after these answers, with the other reviewers or the verifier's commands.
        save_as = agent.name if len(self._agents) > 1 or self._kind is AnswerKind.VERIFICATION else None
        images = (*job.images, *self._screenshots.values())
        return replace(job, commit=commit, code=code, images=images, save_as=save_as)

    def _accept(self, result: JobResult) -> StepResult:
        run, answer = self._run, result.answer
        if isinstance(answer, AgentQuestion):
            notes.put_question(run, self._role, answer)
            return notes.wait_for_answer(run)
        if isinstance(answer, Work):
            run.state = respins.with_declined(run.state, answer.declined)
            return self._accept_work(answer, result.job.code, result.change)
        assert answer is not None
        return answers.record(run, self._step, answer)

    def _accept_work(self, work: Work, start: Oid, change: Change | None) -> StepResult:
        run, role = self._run, self._role
        if change and not self._drops_the_tasks_side(start, change.code):
            if marked := with_markers(run.repo, change.code, self._conflicts):
                raise AgentError(f"Conflict markers are left in {one_line(', '.join(marked), 1_000)}.")
            outcome = Outcome.DONE if self._base or change.code != start else Outcome.UNCHANGED
            run.store.stage_code(change.code, self._base)
            notes.report_left_out(run, change)
        else:
            outcome = Outcome.FAILED if self._base else Outcome(work.status)
        notes.work_done(run, f"The {role}: {outcome}", work)
        summary = one_line(work.summary, 400)
        if outcome is Outcome.DONE:
            return StepResult(outcome, summary or f"The {role} is done.")
        if self._conflicts:
            summary += f" Conflicts remain in {one_line(', '.join(self._conflicts), 1_000)}."
        return StepResult(outcome, f"The {role} changed nothing ({outcome}). {summary}".strip())

    def _drops_the_tasks_side(self, start: Oid, end: Oid) -> bool:
        """A conflicted file that can hold no markers starts as the base's. Left so, it loses the task's edit."""
        run, entry = self._run, self._run.repo.objects.entry
        for path in self._conflicts:
            on_base, in_task = entry(self._base or start, path), entry(run.store.code, path)
            if in_task in (on_base, entry(run.base_code, path)):
                continue  # the task has no edit of its own under this name
            if any(side and side.is_tree for side in (on_base, in_task)):
                continue  # a file that clashes with a folder was moved aside
            if on_base == entry(start, path) == entry(end, path):
                return True
        return False
