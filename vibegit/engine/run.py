"""A run while this process holds it: what every step works with."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

from vibegit.config import Pipeline
from vibegit.engine.changes.protected_paths import Change
from vibegit.engine.changes.sensitive_files import sensitive_changes
from vibegit.engine.meter import Meter, limits_of
from vibegit.engine.workspace import Workspaces
from vibegit.errors import Paused
from vibegit.flow.definition import Flow, FlowKind
from vibegit.flow.documents.plan import Plan
from vibegit.flow.events import EventKind
from vibegit.flow.gates import ClosedGate, closed_gate
from vibegit.flow.routing import move, traits
from vibegit.flow.state import RunState, Status, Task
from vibegit.git.objects import Oid
from vibegit.git.worktree import Worktree
from vibegit.project.base_branch import Base, find_base
from vibegit.project.fork import own_change
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.task_lock import TaskLock
from vibegit.store.writer import TaskWriter
from vibegit.text import one_line


class Run:
    def __init__(
        self, project: Project, task: Task, store: TaskWriter, hold: TaskLock, meter: Meter | None = None
    ) -> None:
        self.project = project
        self.repo = project.repo
        self.task = task
        self.store = store
        self.lock = hold
        self.meter = meter or Meter(store.state, hold, project.clock)
        self.given: Mapping[str, str] = {}
        """Prompt sections that come from outside the task's folder."""

    @property
    def state(self) -> RunState:
        return self.store.state

    @state.setter
    def state(self, state: RunState) -> None:
        self.store.state = state

    @property
    def pipeline(self) -> Pipeline:
        return self.project.config.pipeline

    @property
    def traits(self) -> frozenset[str]:
        return traits(self.state, self.pipeline)

    @cached_property
    def flow(self) -> Flow:
        return self.flow_of(self.state)

    def flow_of(self, state: RunState) -> Flow:
        library = self.project.library

        def load(name: str, blob: Oid, kind: FlowKind) -> Flow:
            return library.load(library.source_of(name, blob, lambda: self.find_base().tip), kind)

        flow = load(state.flow, state.flow_blob, FlowKind.TASK)
        if state.respins.flow_blob is None:
            return flow
        joined = flow.joined_by(load("respin", state.respins.flow_blob, FlowKind.RESPIN))
        return library.proven(joined, f"the flow {state.flow} with its respin")

    @cached_property
    def workspaces(self) -> Workspaces:
        shell = self.project.shell(self.lock.cancel_token)
        base = self.task.base_commit
        return Workspaces(self.project, shell, self.project.commands(base), base)

    @property
    def base_code(self) -> Oid:
        return layout.code_of(self.repo.objects, self.state.fork)

    def plan(self) -> Plan:
        return self.store.view.record("plan.json", Plan)

    def find_base(self) -> Base:
        return find_base(self.repo, self.project.remote, self.task.base, fetch=self.state.push)

    def follow_base(self) -> Base:
        """Looks the base up afresh, and notes how much of it the branch holds."""
        base, tip = self.find_base(), self.store.view.tip
        if self.project.remote:
            # A branch that has merged the newest base meets it at once, and yet the way there must be known.
            for commit in (tip, self.state.fork):
                self.project.remote.deepen_to_merge_base(base.name, base.tip, commit)
        fork, code = own_change(self.project, self.store.view, base, self.state.fork)
        self.store.update(fork=fork)
        if code != self.store.view.code:
            self.store.stage_code(code)
            self.checkpoint(f"sync: leave out what {base.name} has dropped")
        self.flag_sensitive_files()
        return base

    def flag_sensitive_files(self, old: Oid | None = None, new: Oid | None = None) -> None:
        """In the change between two code trees, by default the task's own."""
        flag = None
        if paths := sensitive_changes(self.project, old or self.base_code, new or self.store.code):
            names = one_line(", ".join(paths), 500)
            flag = f"The change touches files that will run as you or steer agents: {names}."
        self.state = self.state.flagged("sensitive files", flag)

    def closed_gate(self) -> ClosedGate | None:
        view = self.store.view
        content = partial(view.content_id, fork=self.state.fork)
        return closed_gate(self.flow, self.state, self.pipeline, view.decisions, content)

    def queue_at(self, step: str, reason: str) -> None:
        """With every loop's budget fresh."""
        state = self.state.but(loops={}, streak_from=len(self.state.reviews), gate=None)
        self.state = move(self.flow, state.with_status(Status.QUEUED, reason), step, self.pipeline, reason)
        self.store.emit(EventKind.RUN_QUEUED, reason)

    def collect(self, worktree: Worktree, start: Oid, log: Path) -> Change:
        """Reads back work that was paid for, even on a full disk."""
        return self.store.publisher.reserve.cover(lambda: self.workspaces.collect(worktree, start, log))

    def log(self, label: str) -> Path:
        return self.repo.local_folder(f"logs/{self.task.id}") / f"{self.state.seq:04}-{label}.log"

    def permit(self) -> None:
        """Raises `Stop` unless the run may spend. Any thread may call it."""
        self.lock.permit()
        if self.store.publisher.reserve.spent:
            raise Paused("The disk is full. The work so far is saved; free some space.")
        self.meter.check(limits_of(self.state, self.pipeline))

    def checkpoint(self, message: str) -> None:
        if self.store.code != self.store.view.code:
            self.flag_sensitive_files()
        self.store.update(usage=self.meter.usage, seconds=self.meter.seconds)
        self.lock.beat(run_id=self.state.run_id, seconds=self.state.seconds)
        self.store.checkpoint(message)
