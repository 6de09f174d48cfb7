"""One agent call: its prompt is made on the main thread, and any thread may then carry it out."""

from collections.abc import Mapping
from functools import cached_property

from vibegit.agents import providers
from vibegit.agents.call import Call, Image, Replay, Tool
from vibegit.agents.parse_answer import InvalidAnswer, extract
from vibegit.agents.prices import Pricer, price_of
from vibegit.agents.prompts import Section, answer_format, compose
from vibegit.engine import attachments, prompt_sections
from vibegit.engine.models import model_for, named, thinking_for
from vibegit.engine.run import Run
from vibegit.engine.workspace import Workspace, describe
from vibegit.errors import AgentError, Stop, VibeError
from vibegit.flow.definition import Step, resolve
from vibegit.flow.documents.answer import Answer
from vibegit.flow.events import EventKind
from vibegit.flow.outcomes import Outcome
from vibegit.flow.routing import StepResult
from vibegit.usage import Usage


class Inconclusive(AgentError):
    """The agent gave no usable answer, though it was asked again."""


def error_result(error: VibeError | Stop) -> StepResult:
    return StepResult(
        outcome=Outcome.INCONCLUSIVE if isinstance(error, Inconclusive) else Outcome.ERROR, summary=str(error)
    )


class AgentCall:
    def __init__(
        self,
        run: Run,
        step: Step,
        role: str,
        *,
        label: str = "",
        model: str | None = None,
        images: tuple[Image, ...] = (),
        extra: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """`extra` holds the prompt sections that only this call has."""
        self.name = role
        self.role = run.project.library.roles[role].for_traits(run.traits)
        self.model = (
            named(run.project, model) if model else model_for(run.project, step.phase, role, run.state.model)
        )
        self.log = run.log(label or role)
        self.usage = Usage()
        self._run = run
        self._step = step
        self._variables = {
            "VIBE_TASK": run.task.id,
            "VIBE_PHASE": step.phase,
            "VIBE_ROLE": role,
            "VIBE_MODEL": self.model.name,
            **(variables or {}),
        }
        own = {name: Section(text) for name, text in (extra or {}).items()}
        names = ("task", *(self.role.inputs if step.inputs is None else step.inputs), *own)
        self._images = (*(attachments.images(run.store.view) if "attachments" in names else ()), *images)
        self._prompt = compose(
            self.role,
            names,
            lambda name: own.get(name) or prompt_sections.section(run, name),
            prompt_sections.guide(run),
        )

    @property
    def runs_commands(self) -> bool:
        return Tool.SHELL in self.role.tools

    def answer(self, workspace: Workspace) -> Answer:
        """Raises AgentError, ProviderRefused or `Stop`."""
        call, agent = self._call(workspace), self._run.project.agent
        conversation = Replay(agent, call) if agent else providers.converse(call)
        message = self._prompt.message
        if workspace.failed_setup:
            message = (
                f"<setup>\nSet-up failed here. {describe(workspace.failed_setup)}\n</setup>\n\n{message}"
            )
        for _ in range(resolve(self._step.reasks, self._run.pipeline) + 1):
            reply = call.shell.secrets.redact(conversation.ask(message))
            try:
                return extract(reply, self.role)
            except InvalidAnswer as invalid:
                fault = str(invalid)
            message = (
                f"Your answer cannot be used: {fault}. Work that you have done stays as it is. "
                f"Give the corrected answer.\n\n{answer_format(self.role)}"
            )
        raise Inconclusive(f"The {self.name}'s answer is inconclusive, though it was asked again: {fault}.")

    def account(self, subtask: str | None = None) -> None:
        """Puts the call on record. For the main thread."""
        self._run.emit(
            EventKind.AGENT_USAGE,
            f"{self.name}: {self.usage}",
            role=self.name,
            model=str(self.model),
            usage=self.usage,
            subtask=subtask,
        )

    def _call(self, workspace: Workspace) -> Call:
        return Call(
            role=self.name,
            model=self.model,
            instructions=self._prompt.instructions,
            worktree=workspace.worktree.path,
            tools=self.role.tools,
            shell=self._run.workspaces.shell,
            log=self.log,
            variables=self._variables,
            permit=self._run.permit,
            spend=self._spend,
            thinking=thinking_for(self._run.project, self._step.phase, self.role),
            max_steps=self.role.max_steps,
            command_timeout_secs=self._run.workspaces.commands.timeout_secs,
            images=self._images,
            priced=self._pricer is not None,
            clock=self._run.project.clock,
        )

    @cached_property
    def _pricer(self) -> Pricer | None:
        return price_of(self.model, self._run.project.config.prices)

    def _spend(self, usage: Usage) -> None:
        if usage.cost_usd is None and self._pricer:
            usage = usage.but(cost_usd=self._pricer(usage))
        self.usage += usage
        self._run.meter.spend(usage)
