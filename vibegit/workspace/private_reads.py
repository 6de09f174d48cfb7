"""Tells whether an agent may have read something that the remote does not hold. The remote may be public."""

import re

from vibegit.agents.call import Tool
from vibegit.git.worktree import Worktree
from vibegit.workspace.workspaces import Workspaces

_FILE_TOOLS = (Tool.READ, Tool.SEARCH, Tool.EDIT, Tool.WRITE)
_OTHER_BRANCHES = re.compile(
    r"\bgit\b.*(--(all|branches|tags|remotes|decorate)|\b(branch|tag|for-each-ref|show-ref|reflog|cat-file|fsck))\b"
)
"""A worktree's repository shows the clone's own branches, which may never have been pushed."""


def holds_private_files(workspaces: Workspaces, worktree: Worktree) -> bool:
    """Any filter but LFS may decrypt, and a submodule has a remote of its own."""
    filters = {key.split(".")[1] for key in workspaces.repo.config if key.startswith("filter.")}
    return bool(filters - {"lfs"}) or worktree.has_submodules


def may_read_outside(workspaces: Workspaces, tool: str, arguments: str) -> bool:
    """For one tool call. A page that was fetched and an MCP tool's result always come from outside."""
    if tool != Tool.SHELL:
        return tool not in _FILE_TOOLS
    security = workspaces.project.config.security
    opened = (security.allow_read, security.pass_env, security.allow_hosts, security.allow_network)
    return (
        any(opened)
        or not workspaces.shell.confines
        or workspaces.surroundings.has_siblings
        or bool(_OTHER_BRANCHES.search(arguments))
    )
