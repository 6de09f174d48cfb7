"""The table of installed agents. A program's module is imported only when that program is used."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from vibegit.agents.installed.documents import numbered, read_json, secrets_in, user_folder
from vibegit.config import ProviderKind

if TYPE_CHECKING:
    from vibegit.agents.installed.program import Program

# The class; the variable that names the program's folder, and its default; the login file in that folder.
PROGRAMS = {
    ProviderKind.CLAUDE_CODE: ("claude_code:ClaudeCode", "CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"),
    ProviderKind.CODEX: ("codex:Codex", "CODEX_HOME", ".codex", "auth.json"),
    ProviderKind.GEMINI_CLI: ("gemini_cli:GeminiCli", "GEMINI_CLI_HOME", "", ".gemini/oauth_creds.json"),
    ProviderKind.OPENCODE: ("opencode:OpenCode", "XDG_DATA_HOME", ".local/share", "opencode/auth.json"),
}


def program_class(kind: ProviderKind) -> "type[Program]":
    return cast("type[Program]", resolve_name(f"{__package__}.{PROGRAMS[kind][0]}"))


def installed_program(kind: ProviderKind) -> "type[Program] | None":
    return program_class(kind) if kind in PROGRAMS else None


def login_path(kind: ProviderKind) -> Path:
    _, variable, default, file = PROGRAMS[kind]
    return user_folder(variable, default) / file


def login_secrets() -> dict[str, str]:
    """The tokens in the programs' login files, named as secret variables are. It opens no keychain."""
    found: dict[str, str] = {}
    for kind in PROGRAMS:
        found |= numbered(f"{kind.name}_LOGIN_TOKEN", secrets_in(read_json(login_path(kind))))
    return found
