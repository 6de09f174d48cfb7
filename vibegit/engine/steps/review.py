"""The agent step of a reviewer or a panel. Each reviewer reads each part of the change, side by side."""

import hashlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from vibegit.agents.prompts import placeholders
from vibegit.engine import acceptance, answers, commit_message, notes, prompt_sections
from vibegit.engine.executor import run_jobs
from vibegit.engine.jobs import Job, JobResult, inputs_of, job_for
from vibegit.engine.run import Run
from vibegit.engine.shown_diff import ShownDiff, listed
from vibegit.flow import updates
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion
from vibegit.flow.documents.plan import Plan
from vibegit.flow.documents.review import Review, combined
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.flow.tags import Tag

_OUTSIDE_PLAN_SIZE = 3_000


class _Reviewer(NamedTuple):
    name: str
    role: str
    model: str | None = None
    part: int = 0


def perform(run: Run, step: Step) -> StepResult:
    panel = _panel(run, step)
    basis, file = _basis(run, step, panel), f"reviewed/{step.name}.txt"
    last = next((review for review in reversed(run.state.reviews) if review.step == step.name), None)
    is_settled = step.repeat == 1 and run.store.read(file) == basis and not acceptance.has_open_disputes(run)
    if last and last.verdict == "approved" and is_settled:
        run.state = updates.with_findings(run.state, None)
        return StepResult(Outcome.APPROVED, f"Review {last.round} approved this very code.")
    result = _ReviewStep(run, step, panel).perform()
    if result.outcome is Outcome.APPROVED:
        run.store.write(file, basis)
    return result


def _panel(run: Run, step: Step) -> list[_Reviewer]:
    panel = [_Reviewer(role, role) for role in step.roles or step.all_roles[:1]]
    if step.second_opinion:
        model, is_small = run.pipeline.second_opinion, Tag.SMALL in run.traits
        run.flag(Flag.SECOND_OPINION, "The tag small dropped the second opinion.", when=model and is_small)
        if model and not is_small:
            panel.append(_Reviewer("second-opinion", panel[0].role, model))
    return panel


def _basis(run: Run, step: Step, panel: list[_Reviewer]) -> str:
    """Changes with the code, the documents and the panel, and whenever a person steps in."""
    state = run.state
    reviews = {other.writes or other.name for other in run.flow.steps if other.recheck}
    names = {"spec", "plan", *prompt_sections.documents(run.flow)} - {"progress", step.writes, *reviews}
    documents = sorted(run.store.read(f"{name}.md") for name in names)
    notes_by_people = sum(note.from_person for note in state.notes)
    rejections_and_respins = sum(not review.step for review in state.reviews)
    people = (state.run_id, state.streak_from, notes_by_people, rejections_and_respins)
    facts = (run.base_code, run.store.code, documents, panel, people)
    return hashlib.sha256(ascii(facts).encode()).hexdigest() + "\n"


class _ReviewStep:
    def __init__(self, run: Run, step: Step, panel: list[_Reviewer]) -> None:
        self._run = run
        self._step = step
        self._diff = ShownDiff(run.project, run.task.id, run.state.fork, run.store.code)
        self._reviewers = [share for reviewer in panel for share in self._by_part(reviewer)]
        self._reviews: dict[str, Review] = {}
        self._outside_plan = self._files_outside_plan()

    def perform(self) -> StepResult:
        """Asks each reviewer that has no saved answer. The findings are merged, and the strictest verdict wins."""
        run, step, reviews = self._run, self._step, self._reviews
        names = [reviewer.name for reviewer in self._reviewers]
        reviews |= {name: saved for name in names if (saved := run.saved_answer(step, name, Review))}
        makers = [partial(self._make_job, due) for due in self._reviewers if due.name not in reviews]
        run_jobs(run, makers, self._accept, run.pipeline.max_phase_retries)
        if run.state.questions:
            return notes.wait_for_answer(run)
        if len(names) > 1:
            run.drop_saved_answers()
        shortfall = self._diff.shortfall if any(reviewer.part for reviewer in self._reviewers) else None
        run.state = run.state.flagged(Flag.UNREVIEWED, shortfall, "parts")
        review = combined({name: reviews[name] for name in names})
        if review.verdict == "approved":  # any other code will change again
            commit_message.take_draft(run, review.commit_message)
        return answers.record(run, step, acceptance.ruled(run, review))

    def _by_part(self, reviewer: _Reviewer) -> list[_Reviewer]:
        role, parts = self._run.project.library.roles[reviewer.role], self._diff.part_count
        if parts == 1 or "diff" not in (*inputs_of(self._step, role), *placeholders(role)):
            return [reviewer]
        return [
            reviewer._replace(name=f"{reviewer.name}-part-{part + 1}-of-{parts}", part=part)
            for part in range(parts)
        ]

    def _make_job(self, reviewer: _Reviewer, failure: str) -> Job:
        extra = {
            "outside_plan": self._outside_plan,
            "open_findings": prompt_sections.open_findings(self._run.state),
            "commit_message": commit_message.request(self._run),
            "earlier_attempt": failure,
        }
        name, role, model, part = reviewer
        job = job_for(self._run, self._step, role, extra, label=name, model=model, share=(self._diff, part))
        return replace(job, save_as=name if len(self._reviewers) > 1 else None)

    def _accept(self, result: JobResult) -> None:
        job, answer = result.job, result.answer
        if isinstance(answer, AgentQuestion):
            notes.put_question(self._run, job.role_name, answer)
            if job.save_as:
                self._run.checkpoint(f"{self._step.phase}: {job.save_as} has a question")
        else:
            assert isinstance(answer, Review)
            self._reviews[job.save_as or self._reviewers[0].name] = answer

    def _files_outside_plan(self) -> str:
        view = self._run.store.view
        if not view.blob_id("plan.json"):
            return ""
        plan = view.record("plan.json", Plan)
        files = [
            file
            for file in self._diff.files
            if file.summed_up_as != "lock file"
            and plan.is_far_from(file.path, deleted=file.is_deleted)
            and plan.is_far_from(file.old_path, deleted=file.is_deleted)
        ]
        if not files:
            return ""
        lines = [file.line for file in sorted(files, key=lambda file: not file.is_deleted)]
        advice = "These changed files are far from those that the plan names. Check that the task needs each."
        return f"{advice}\n{listed(lines, _OUTSIDE_PLAN_SIZE)}"
