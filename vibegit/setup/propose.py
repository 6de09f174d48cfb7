"""`vibe init --propose`: an agent proposes the project's commands, and the engine tries them."""

import shutil
from functools import cached_property

from vibegit import config, oslock
from vibegit.agents.prompts import Section, compose
from vibegit.config import Commands
from vibegit.engine.executor import JobOwner, run_jobs
from vibegit.engine.jobs import Job, JobResult
from vibegit.engine.meter import Meter
from vibegit.engine.models import check_models, model_for
from vibegit.engine.preflight import listed
from vibegit.errors import AgentError, ConfigError, Stop, VibeError
from vibegit.flow.budget import Budget
from vibegit.flow.definition import SECTIONS, Step
from vibegit.flow.documents.answers import AgentQuestion, Proposal
from vibegit.process.network import Network
from vibegit.project.guides import guide
from vibegit.project.project import Project
from vibegit.setup import config_file, init
from vibegit.store import layout
from vibegit.store.cancel import CancelToken
from vibegit.usage import Usage
from vibegit.verdict.proposal import objection
from vibegit.workspace.workspaces import Workspaces

_NAME = ".propose"  # for its logs, its lock and VIBE_TASK; no task can have this id
_ROLE = "proposer"
_STEP = Step.model_validate({"name": "propose", "role": _ROLE})
_TRIES = 3
_TASK = "Propose this repository's commands. Nobody can answer a question."
_BY_HAND = f"Nothing was written. You can write the commands yourself, under [commands] in {config.PATH}."


def propose(project: Project, model: str | None) -> list[str]:
    """Returns the lines to tell the user. Raises VibeError, with the config as it was, if no proposal works."""
    path = init.path_in_checkout(project, config.PATH)
    repo = project.repo
    with oslock.wait_for(repo.local_folder("locks") / f"{_NAME}.turn"), project.cancellable() as cancel_token:
        shutil.rmtree(repo.local_folder(f"logs/{_NAME}"))
        search = _Search(project, model, cancel_token)
        if search.present_commands_work():
            written = [] if path.exists() else init.init(project, model)
            return ["The project's commands work as they are, so no agent was called.", *written]
        commands = search.find()
    if not path.exists():
        init.write_config(project, model, init.SUGGESTIONS, commands)
    else:
        config_file.set_commands(path, commands)
        if model and project.repository_config.model is None:
            config_file.add_model(path, model)
    caution = "A model wrote them, so read them."
    if commands.setup:
        caution += " From now on, set-up on the base can reach any host."
    return [
        f"Wrote these to {config.PATH}. They pass on the base, and fail on broken code.{listed(commands)}",
        caution,
        'Next: vibe run "TASK"',
    ]


class _Search(JobOwner):
    def __init__(self, project: Project, model: str | None, cancel_token: CancelToken) -> None:
        self._project = project
        self._model = model
        self._base = init.current_commit(project)
        self._present = project.commands(self._base)
        self._logs = project.repo.local_folder(f"logs/{_NAME}")
        self._refusals: list[str] = []
        self._calls = 0
        self.cancel_token = cancel_token
        self.meter = Meter(project.clock, Usage())

    @cached_property
    def workspaces(self) -> Workspaces:
        """The agent's, with no set-up, since none is known to work."""
        return self._workspaces(self._present.but(setup=(), checks=(), lock=()), Network.REGISTRIES)

    def permit(self) -> None:
        self.cancel_token.check()
        pipeline = self._project.config.pipeline
        limits = Budget.model_validate(pipeline, from_attributes=True)
        self.meter.check(limits.but(cost_in_config=pipeline.max_cost_usd is not None))

    def present_commands_work(self) -> bool:
        self.workspaces.shell.preflight()
        if not self._present.checks:
            return False
        self._project.tell(f"Trying the present commands first:{listed(self._present)}")
        return self._refusal(self._present, Network.OPEN) is None

    def find(self) -> Commands:
        project = self._project
        flow = project.library.load(project.library.flow_source(project.config.pipeline.flow))
        check_models(project, flow.but(steps=(_STEP,)), default=self._model)
        try:
            return run_jobs(self, [self._job], self._accept, retries=_TRIES - 1)[0]
        except _Refused:
            cause = f"None of the agent's proposals works. The logs are in {self._logs}."
            raise VibeError(cause, _BY_HAND, code="no_working_proposal") from None
        except Stop as stop:
            self.cancel_token.check()
            # There is no task to resume, so a limit's own way out does not apply.
            cause = str(stop).partition(" To go on,")[0]
            raise VibeError(cause, _BY_HAND, code="no_working_proposal") from None
        finally:
            project.tell(f"Spent: {self.meter.usage}")

    def _job(self, _failure: str) -> Job:
        project = self._project
        model = model_for(project, _STEP.phase, _ROLE, self._model)
        role = project.library.roles[_ROLE]
        sections = dict.fromkeys(SECTIONS, Section("")) | {
            "task": Section(_TASK),
            "refused": Section("\n\n".join(self._refusals)),
        }
        prompt = compose(
            role, ("task", *role.inputs, "refused"), sections.get, guide(project, self._base, ())
        )
        self._calls += 1
        project.tell(f"Asking {model} for commands (try {self._calls} of {_TRIES}).")
        code = layout.code_of(project.repo.objects, self._base)
        log = self._logs / f"{self._calls}-{_ROLE}.log"
        return Job(_NAME, _STEP, _ROLE, role, model, prompt, self._base, code, log)

    def _accept(self, result: JobResult) -> Commands:
        answer = result.answer
        if isinstance(answer, AgentQuestion):
            raise VibeError(f"The agent asks: {answer.question}", _BY_HAND, code="no_working_proposal")
        if not isinstance(answer, Proposal):
            raise ConfigError(f"The {_ROLE} role gives no commands.", 'Set answer = "commands" in its file.')
        if not answer.checks:
            cause = f"The agent found no commands that can work here. {answer.summary}"
            raise VibeError(cause, _BY_HAND, code="no_working_proposal")
        commands = self._present.but(
            setup=answer.setup,
            checks=answer.checks,
            lock=answer.lock,
            reports=tuple(dict.fromkeys((*self._present.reports, *answer.reports))),
        )
        self._project.tell(f"Trying its proposal:{listed(commands)}")
        if reason := self._refusal(commands, Network.REGISTRIES):
            raise _Refused(reason)
        return commands

    def _refusal(self, commands: Commands, network: Network) -> str | None:
        log = self._logs / f"{self._calls}-commands.log"
        if reason := objection(self._workspaces(commands, network), self._base, log):
            self._project.tell(f"Refused. {reason}")
            self._refusals.append(f"These were refused:{listed(commands)}\n{reason}")
        return reason

    def _workspaces(self, commands: Commands, network: Network) -> Workspaces:
        shell = self._project.shell(self.cancel_token)
        return Workspaces(self._project, shell, commands, self._base, base_network=network)


class _Refused(AgentError):
    """A proposal was tried and does not work."""
