"""What one wake-up works with."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from vibegit.flow import due
from vibegit.flow.commands import Options
from vibegit.flow.state import RunState
from vibegit.forges.connect import connect
from vibegit.forges.forge import Forge
from vibegit.forges.records import Remark
from vibegit.project.project import Project
from vibegit.store import layout
from vibegit.store.cancel import CancelToken
from vibegit.store.view import TaskView

LABEL = "vibe"


@dataclass
class ForgeContext:
    project: Project
    forge: Forge
    options: Options = field(default_factory=Options)
    """With `resume=False`, what people said is recorded and shown, and no agent runs."""
    own_jobs: tuple[str, ...] = ("vibe",)
    """The checks that are vibe's own."""
    closing: CancelToken = field(default_factory=CancelToken)
    """Once it is set, no further run is started."""
    sweeps: bool = False
    """Failed runs are requeued too."""
    _writers: dict[str, bool] = field(default_factory=dict)

    @property
    def may_run(self) -> bool:
        return self.options.resume and not self.closing.is_set()

    def why_side_flows_wait(self, state: RunState) -> str | None:
        return due.why_side_flows_wait(state, self.project.config.pipeline, self.project.clock.now())

    def folder_url(self, view: TaskView) -> str:
        return self.forge.file_url(view.tip, layout.folder(view.id))

    def is_writer(self, person: str) -> bool:
        if person not in self._writers:
            self._writers[person] = self.forge.can_write(person)
        return self._writers[person]

    def is_writers(self, remark: Remark) -> bool:
        return self.is_writer(remark.author) and (
            remark.edited_by is None or self.is_writer(remark.edited_by)
        )


@contextmanager
def open_forge(project: Project, options: Options) -> Iterator[ForgeContext]:
    """With the caller's forge, or else the one that the remote is on."""
    url = project.needed_remote().url
    if project.forge:
        yield ForgeContext(project, project.forge, options)
        return
    with closing(connect(os.environ, url)) as forge:
        yield ForgeContext(project, forge, options)
