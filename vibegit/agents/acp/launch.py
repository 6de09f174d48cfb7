"""How an ACP agent is started: its home folder, login and variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from vibegit.agents.call import Call
from vibegit.agents.installed.installation import files_of
from vibegit.agents.installed.program import Invocation, Program
from vibegit.agents.installed.registry import program_class
from vibegit.agents.installed.session import Session
from vibegit.config import ProviderKind
from vibegit.process.child import run_if_killed
from vibegit.process.secrets import names_a_secret

# It moves the home inside the sandbox, because the sandbox finds toolchains by the original one.
# The links let the agent's commands find them too.
_IN_OWN_HOME = """\
home=$1; shift
link() {
    for entry in "$1"/* "$1"/.[!.]*; do
        [ ! -e "$entry" ] || [ -e "$2/${entry##*/}" ] || ln -sf "$entry" "$2/"
    done
}
mkdir -p "$home/.config" "$home/.local/share" "$home/.local/state"
link "${XDG_CONFIG_HOME:-$HOME/.config}" "$home/.config"
link "${XDG_DATA_HOME:-$HOME/.local/share}" "$home/.local/share"
link "$HOME/.local" "$home/.local"
link "$HOME" "$home"
unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
export HOME="$home"
exec "$@"
"""
_WITH_OLD_PATH = 'mkdir -p "${0%/*}" && [ ! -e "$0" ] && ln -s "$PWD" "$0" && exec "$@"'
_DELETE_IF_SECRET = 'sleep 1; printf "%s\\n" "$SECRETS" | grep -rqFf /dev/stdin "$0" && rm -rf "$0"'


class _AnyAgent(Program):
    """An agent of which vibe knows nothing. In the sandbox its home is the session's folder, so it can resume."""

    keys = ()

    def __init__(self, call: Call, scratch: Path, session: Session | None) -> None:
        super().__init__(call, scratch, session)
        self.title = call.model.provider_name

    def command(self, prompt: str) -> Invocation:
        if not self.is_confined:
            return Invocation([], prompt, {})
        home = self.session.folder if self.session else self.folder("home")
        return Invocation([], prompt, {}, launcher=["/bin/sh", "-c", _IN_OWN_HOME, "sh", str(home)])

    def prepare(self) -> Invocation:
        return self.command("")

    def read(self, line: str) -> None:
        self.transcript.add("stdout", line)

    def remedy(self) -> str:
        name = self.call.model.provider_name
        if key := self.provider.api_key_env:
            return f"Set {key} to a valid key, and check the model's name and [providers.{name}]."
        how = f"Name its key's variable in api_key_env under [providers.{name}]"
        if self.is_confined:
            return (
                f"{how}. The sandbox hides a login in your home folder, unless login or allow_read names it."
            )
        return f"{how}, or log in with the agent itself."


def program_for(call: Call, scratch: Path, session: Session | None) -> Program:
    """With `login`, the agent is set up like that installed agent, and started by its own command."""
    provider = call.model.provider
    if provider.login:
        kind = ProviderKind(provider.login)
        call = replace(call, model=call.model.but(provider=provider.but(kind=kind)))
        program = program_class(kind)(call, scratch, session)
    else:
        program = _AnyAgent(call, scratch, session)
    for server in call.mcp_servers.values():
        if server.command:
            program.readable += files_of(server.command)
    return program


def invocation(program: Program, began_in: Path) -> Invocation:
    """A session may keep to the worktree that it `began_in`. So in the sandbox, that path leads to this one."""
    provider, prepared = program.provider, program.prepare()
    passed = {name: os.environ[name] for name in provider.pass_env if name in os.environ}
    variables = {**prepared.variables, **passed, **provider.env}
    launcher = list(prepared.launcher)
    if began_in != program.call.worktree:
        launcher = ["/bin/sh", "-c", _WITH_OLD_PATH, str(began_in), *launcher]
    return replace(prepared, variables=variables, launcher=launcher, read_only=program.call.read_only)


@contextmanager
def no_secret_outlives_a_kill(call: Call, session: Session) -> Iterator[None]:
    """An agent may store its key in its home. On any other end, the session itself looks for secrets."""
    provider = call.model.provider
    names = [provider.api_key_env or "", *filter(names_a_secret, provider.pass_env)]
    names += [name for server in call.mcp_servers.values() for name in server.secret_names]
    secrets = "\n".join(line for name in names for line in os.environ.get(name, "").split())
    if not secrets:
        yield
        return
    with run_if_killed(_DELETE_IF_SECRET, session.folder, env={"SECRETS": secrets, "PATH": os.defpath}):
        yield
