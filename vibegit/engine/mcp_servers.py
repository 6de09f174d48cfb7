"""Which MCP servers a role gets, and what can be checked without starting one."""

import os
import shutil

from vibegit.agents.call import Model
from vibegit.agents.extras import check_extra
from vibegit.agents.roles import Role
from vibegit.config import McpServer, ProviderKind
from vibegit.errors import ConfigError
from vibegit.project import user_config
from vibegit.project.project import Project
from vibegit.text import names, suggest


def servers_for(project: Project, role_name: str, role: Role) -> dict[str, McpServer]:
    return {name: server_named(project, name, role_name) for name in role.mcp}


def server_named(project: Project, name: str, role_name: str) -> McpServer:
    if (server := project.config.mcp.get(name)) is None:
        fix = f"Define it under [mcp.{name}] in {user_config.path()}, or remove it from the role's file."
        raise ConfigError(
            f"The role {role_name} names the MCP server {name!r}, which is not defined.",
            f"{suggest(name, project.config.mcp)} {fix}".strip(),
        )
    return server


def check_servers(project: Project, role_name: str, model: Model) -> None:
    """Raises ConfigError if the role's servers cannot work, and tells the user if its model will get none."""
    servers = servers_for(project, role_name, project.library.roles[role_name])
    kind = model.provider.kind
    if servers and not kind.is_api and kind is not ProviderKind.ACP:
        project.tell(
            f"The {role_name} works without its MCP servers ({names(servers)}): {model} cannot be given any. "
            "A model behind an API can, and so can a provider of kind acp."
        )
        return
    for name, server in servers.items():
        check_ready(name, server)
        if kind.is_api:
            check_sdk(name)
        elif server.tools:
            raise ConfigError(
                f"mcp.{name}.tools limits that server, but {model} would get all of its tools.",
                f"Remove the list from {user_config.path()}, or give the {role_name} a model behind an API.",
            )


def check_ready(name: str, server: McpServer) -> None:
    if server.command and not shutil.which(server.command[0]):
        raise ConfigError(
            f"The program {server.command[0]} of the MCP server {name} was not found.",
            f"Install it, or correct [mcp.{name}] in {user_config.path()}.",
        )
    for variable in server.secret_names:
        value = os.environ.get(variable, "").strip()
        if not value:
            raise ConfigError(f"The MCP server {name} needs the variable {variable}.", "Set it.")
        if server.url and not (value.isascii() and value.isprintable()):
            raise ConfigError(f"{variable} holds a character that no key or header has.", "Copy it again.")


def check_sdk(name: str) -> None:
    check_extra("mcp", f"The MCP server {name}")
