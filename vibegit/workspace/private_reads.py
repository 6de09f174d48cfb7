"""Tells whether an agent may have read something that the remote does not hold. The remote may be public."""

import re
from collections.abc import Set

from vibegit.agents.call import Tool
from vibegit.git.objects import Objects, Oid
from vibegit.git.worktree import Worktree
from vibegit.store import layout
from vibegit.workspace.workspaces import Workspaces

_FILE_TOOLS = (Tool.READ, Tool.SEARCH, Tool.EDIT, Tool.WRITE)
_SHORTEST_LINE = 8  # a shorter one could be in another file by chance


def holds_private_files(workspaces: Workspaces, worktree: Worktree) -> bool:
    """Any filter but LFS may decrypt, and a submodule has a remote of its own."""
    return bool(_filters(workspaces)) or worktree.has_submodules


def may_read_outside(workspaces: Workspaces, task_id: str, tool: str, arguments: str) -> bool:
    """For one tool call. A page that was fetched and an MCP tool's result always come from outside."""
    if tool != Tool.SHELL:
        return tool not in _FILE_TOOLS
    security = workspaces.project.config.security
    opened = (security.allow_read, security.pass_env, security.allow_hosts, security.allow_network)
    return (
        any(opened)
        or not workspaces.shell.confines
        or workspaces.surroundings.has_siblings
        or (bool(re.search(r"git\b", arguments)) and _has_unpushed_commits(workspaces, task_id))
    )


class DecryptedLines:
    """The lines of the files that git's filters have changed in a worktree, before an agent works there."""

    def __init__(self, workspaces: Workspaces, worktree: Worktree, start: Oid) -> None:
        self._objects: Objects = workspaces.repo.objects
        self._start = start
        files = (worktree.read(path) or b"" for path in worktree.filtered_by(_filters(workspaces)))
        lines = (line.strip() for file in files for line in file.splitlines())
        self._lines = {line for line in lines if len(line) >= _SHORTEST_LINE}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def are_in(self, content: bytes) -> bool:
        """A line that is stored in the clear somewhere does not count."""
        found = {line for line in self._lines if line in content}
        for _, entry in self._objects.walk(self._start) if found else ():
            stored = self._objects.content(entry)
            self._lines -= {line for line in found if line in stored}
        return bool(found & self._lines)


def _filters(workspaces: Workspaces) -> Set[str]:
    return {key.split(".")[1] for key in workspaces.repo.config if key.startswith("filter.")} - {"lfs"}


def _has_unpushed_commits(workspaces: Workspaces, task_id: str) -> bool:
    """A worktree's repository shows the clone's branches and tags, and those of its other remotes."""
    remote = workspaces.project.remote
    pushed = (layout.BRANCHES + task_id, *([f"--remotes={remote.name}"] if remote else []))
    listed = workspaces.repo.git.attempt(
        "rev-list", "-1", "--branches", "--tags", "--remotes", "--not", *pushed
    )
    return not listed.ok or bool(listed.out)
