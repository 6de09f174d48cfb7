"""Answers an agent's request for permission, by the role's tools."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from acp import schema

from vibegit.agents.call import Call, Tool


def allows(call: Call, tool: schema.ToolCallUpdate) -> bool:
    """As for installed agents, `fetch` gives no web tool, since the agent's own would not keep to the hosts."""
    # A shell can write, unless the sandbox holds the worktree read-only.
    has_shell = Tool.SHELL in call.tools and (call.shell.confines or not call.read_only)
    match tool.kind:
        case "think":
            return True
        case "read" | "search":
            return bool(call.tools & {Tool.READ, Tool.SEARCH}) and _stays_inside(call, tool)
        case "edit" | "delete" | "move":
            return not call.read_only and _stays_inside(call, tool)
        case "fetch" | "switch_mode":
            return False
        case "execute":
            return has_shell
    return has_shell or _is_of_a_server(call, tool)


def answer(options: Sequence[schema.PermissionOption], *, allowed: bool) -> schema.RequestPermissionResponse:
    """Never "always": an agent would write that into its settings, which may be in the worktree."""
    wanted = "allow_once" if allowed else "reject_once"
    for option in options:
        if option.kind == wanted:
            outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=outcome)
    return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _is_of_a_server(call: Call, tool: schema.ToolCallUpdate) -> bool:
    """The protocol has no kind for an MCP tool, but agents put the server's name in its title."""
    label = tool.name or tool.title or ""
    return any(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", label) for name in call.mcp_servers)


def _stays_inside(call: Call, tool: schema.ToolCallUpdate) -> bool:
    """The sandbox sees to that, where there is one."""
    if call.shell.confines:
        return True
    paths = [location.path for location in tool.locations or ()]
    paths += [part.path for part in tool.content or () if isinstance(part, schema.FileEditToolCallContent)]
    worktree = call.worktree.resolve()
    try:
        return all(Path(os.path.realpath(worktree / path)).is_relative_to(worktree) for path in paths)
    except ValueError:  # a NUL
        return False
