"""Which MCP servers a role gets."""

from vibegit.agents.roles import Role
from vibegit.config import McpServer
from vibegit.project.project import Project


def servers_for(project: Project, role_name: str, role: Role) -> dict[str, McpServer]:
    return {name: project.config.mcp[name] for name in role.mcp}
