"""A review by several reviewers at once. Their findings are merged, and the strictest verdict wins."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from vibegit.engine import answers, notes
from vibegit.engine.executor import run_jobs
from vibegit.engine.jobs import Job, JobResult, job_for
from vibegit.engine.run import Run
from vibegit.flow.definition import Step
from vibegit.flow.documents.answers import AgentQuestion
from vibegit.flow.documents.review import Review, combined
from vibegit.flow.routing import StepResult
from vibegit.flow.state import Flag
from vibegit.flow.tags import Tag


class Reviewer(NamedTuple):
    name: str
    role: str
    model: str | None = None


def reviewers(run: Run, step: Step) -> list[Reviewer]:
    """Who works at this step. Raises a flag if a tag drops the second opinion."""
    panel = [Reviewer(role, role) for role in step.roles or (step.role or "",)]
    if not step.second_opinion:
        return panel
    model, is_small = run.pipeline.second_opinion, Tag.SMALL in run.traits
    run.flag(Flag.SECOND_OPINION, "The tag small dropped the second opinion.", when=model and is_small)
    if model and not is_small:
        panel.append(Reviewer("second-opinion", panel[0].role, model))
    return panel


def perform(run: Run, step: Step, panel: list[Reviewer]) -> StepResult:
    def make_job(reviewer: Reviewer, failure: str) -> Job:
        extra = {"earlier_attempt": failure}
        job = job_for(run, step, reviewer.role, extra, label=reviewer.name, model=reviewer.model)
        return replace(job, save_as=reviewer.name)

    def save_question(result: JobResult) -> None:
        if isinstance(result.answer, AgentQuestion):
            notes.put_question(run, result.job.role_name, result.answer)
            run.checkpoint(f"{step.phase}: {result.job.save_as} has a question")

    due = [reviewer for reviewer in panel if not run.saved_answer(step, reviewer.name, Review)]
    makers = [partial(make_job, reviewer) for reviewer in due]
    run_jobs(run, makers, save_question, run.pipeline.max_phase_retries)
    if run.state.questions:
        return notes.wait_for_answer(run)
    saved = {reviewer.name: run.saved_answer(step, reviewer.name, Review) for reviewer in panel}
    run.drop_saved_answers()
    return answers.record(run, step, combined({name: review for name, review in saved.items() if review}))
