"""Putting together everything that a confined command sees."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vibegit.process.child import Launch
from vibegit.process.sandbox import backends, caches, repository, toolchains
from vibegit.process.sandbox.mounts import Mount, MountKind, at, hidden, readable, real
from vibegit.process.secrets import Secrets

if TYPE_CHECKING:
    from vibegit.process.network.proxy import Proxy

# Sockets in these folders would lead out: to an SSH agent, a session bus or a container engine.
_PRIVATE = ("/tmp", "/var/tmp", "/run")
_PRIVATE_VARIABLES = (
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "RUNNER_TEMP",
    "GNUPGHOME",
    "GH_CONFIG_DIR",
    "AZURE_CONFIG_DIR",
    "AGENT_TEMPDIRECTORY",
    "DOCKER_CONFIG",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_CONFIG_DIR",
)
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")
_NEEDED_FROM_RUN = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver")

# The home folder is hidden whole. These stay so even if it is `/`, or a variable names the folder above them.
_STORES = (".ssh", ".gnupg", ".aws", ".config", ".local/share", ".local/state", ".netrc", ".git-credentials")


class Sandbox:
    """Confines launches for one repository."""

    def __init__(self, secrets: Secrets, cache: Path, shown: Sequence[Path]) -> None:
        self._secrets = secrets
        self._cache = cache.absolute()
        self._shown = shown
        self._on_path: dict[Path, frozenset[Mount]] = {}

    def confine(
        self, launch: Launch, writable: Sequence[Path], *, online: bool, proxy: Proxy | None
    ) -> AbstractContextManager[Launch]:
        env = dict(launch.env)
        if not os.path.isdir(env.get("HOME", "")):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            env["HOME"] = "/tmp"
        inside = caches.redirected(env, self._cache) | {"TMPDIR": "/tmp"}
        mounts = [
            *_private(env),
            *self._tools(launch, env, inside, [launch.cwd, self._cache, *writable]),
            *self._project(launch.cwd, toolchains.home(env)),
            *caches.mounts(env, self._cache),
            *(mount for path in writable if path.exists() for mount in at(MountKind.WRITE, path)),
        ]
        return backends.current().confine(replace(launch, env=inside), mounts, online=online, proxy=proxy)

    def _tools(
        self, launch: Launch, env: Mapping[str, str], inside: Mapping[str, str], writable: Sequence[Path]
    ) -> Iterator[Mount]:
        def is_trusted(path: Path) -> bool:
            """A link that an earlier command made must not decide what this one sees."""
            return path.is_absolute() and not any(path.is_relative_to(folder) for folder in writable)

        yield from toolchains.programs(env)
        yield from toolchains.settings(env, self._secrets)
        yield from readable(*filter(is_trusted, toolchains.named_paths(inside)))
        if is_trusted(Path(launch.argv[0])):
            yield from toolchains.program(Path(launch.argv[0]))
        private = [real(path) for path in _private_folders(env)]
        for folder in filter(is_trusted, map(Path, env.get("PATH", "").split(":"))):
            if folder not in self._on_path and any(map(real(folder).is_relative_to, private)):
                self._on_path[folder] = frozenset(toolchains.on_path(folder))
            yield from self._on_path.get(folder) or readable(folder)

    def _project(self, cwd: Path, home: Path) -> Iterator[Mount]:
        for folder in self._shown:
            yield from repository.shown(folder, home)
        yield from at(MountKind.WRITE, cwd)
        if cwd.name and (git_folder := repository.private_git_folder(cwd)).is_dir():
            yield from at(MountKind.WRITE, git_folder)


def _private(env: Mapping[str, str]) -> Iterator[Mount]:
    yield from hidden(*_private_folders(env), *map(Path, _SYSTEM_SECRETS))
    yield from readable(*map(Path, _NEEDED_FROM_RUN))
    yield from hidden(*(toolchains.home(env) / name for name in _STORES))


def _private_folders(env: Mapping[str, str]) -> list[Path]:
    folders = [
        *map(Path, _PRIVATE),
        *(Path(os.environ[name]) for name in _PRIVATE_VARIABLES if os.environ.get(name)),
        *(Path(value) for name, value in env.items() if name.startswith("XDG_") and name.endswith("_HOME")),
        toolchains.home(env),
        toolchains.cargo_home(env),
    ]
    with suppress(KeyError):  # a container's user may have no entry
        account = Path(pwd.getpwuid(os.getuid()).pw_dir)
        if os.access(account, os.W_OK):  # a service account's home can be /usr/sbin
            folders.append(account)
    return [folder for folder in folders if folder.is_absolute() and folder != Path("/")]
