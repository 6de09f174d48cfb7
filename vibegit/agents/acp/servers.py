"""A role's MCP servers, as an ACP agent is told of them."""

import os
import shutil
from pathlib import Path

from acp import schema

from vibegit.agents.call import Call
from vibegit.config import McpServer
from vibegit.errors import ProviderRefused

Server = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def servers_for(call: Call, capabilities: schema.AgentCapabilities, empty_folder: Path) -> list[Server]:
    takes_http = bool(capabilities.mcp_capabilities and capabilities.mcp_capabilities.http)
    servers: list[Server] = []
    for name, server in call.mcp_servers.items():
        instead = f"Take {name} from the {call.role}'s mcp, or give that role a model behind an API."
        if server.secret_names and call.shell.unattended:
            raise ProviderRefused(
                f"{call.model} would hold the secrets of the MCP server {name}, "
                "and an unattended task may come from anyone.",
                instead,
            )
        if server.url and not takes_http:
            raise ProviderRefused(f"{call.model} cannot reach the MCP server {name} over HTTP.", instead)
        if server.url:
            pairs = server.all_headers(os.environ).items()
            headers = [schema.HttpHeader(name=key, value=value) for key, value in pairs]
            servers.append(schema.HttpMcpServer(type="http", name=name, url=server.url, headers=headers))
        else:
            servers.append(_program(name, server, call.worktree, empty_folder))
    return servers


def _program(name: str, server: McpServer, worktree: Path, folder: Path) -> schema.McpServerStdio:
    """It starts outside the worktree, where `npx` or `python -m` would run what a model wrote."""
    program, *arguments = server.command_for(worktree)
    pairs = server.variables(os.environ).items()
    return schema.McpServerStdio(
        name=name,
        command="/bin/sh",
        args=["-c", 'cd "$0" && exec "$@"', str(folder), shutil.which(program) or program, *arguments],
        env=[schema.EnvVariable(name=key, value=value) for key, value in pairs],
    )
