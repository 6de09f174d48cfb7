"""Sending every package manager's downloads to the one cache folder that commands may write.

Commands can put anything in that folder, so no mount starts from a path inside it and no link in it is
followed from outside the sandbox.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from vibegit.errors import ConfigError
from vibegit.process.sandbox.mounts import Mount, MountKind, at, link, readable, real
from vibegit.process.sandbox.toolchains import cargo_home, home, xdg

_VARIABLES = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "PRE_COMMIT_HOME": "pre-commit",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "PNPM_HOME": "pnpm",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "COREPACK_HOME": "corepack",
    "GOPATH": "go",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
}

# Cargo keeps its settings beside its downloads, and a command must not leave settings for the next one.
_CARGO_FOLDERS = ("registry", "git")
_CARGO_LOCKS = (".package-cache", ".package-cache-mutate")


def redirected(env: Mapping[str, str], cache: Path) -> dict[str, str]:
    names = {name.upper() for name in _VARIABLES}
    kept = {name: value for name, value in env.items() if name.upper() not in names}
    # A Python that uv downloads has to outlive the command, like the virtualenv made from it.
    pythons = xdg(env, "DATA", ".local/share") / "uv/python"
    kept.setdefault("UV_PYTHON_INSTALL_DIR", str(pythons if pythons.is_dir() else cache / "uv-python"))
    # Java asks the account for the home folder, where nothing lasts if HOME names another.
    if len(env["HOME"].split()) == 1:
        for name in ("GRADLE_OPTS", "MAVEN_OPTS"):
            kept[name] = f"-Duser.home={env['HOME']} {kept.get(name, '')}".strip()
    return kept | {name: str(cache / folder) for name, folder in _VARIABLES.items()}


def mounts(env: Mapping[str, str], cache: Path) -> Iterator[Mount]:
    _prepare(cache)
    yield from at(MountKind.WRITE, cache)
    for name in (*_CARGO_FOLDERS, *_CARGO_LOCKS):
        yield link(real(cargo_home(env)) / name, cache / f"cargo-{name}")
    # Gradle's wrapper gets Gradle from GitHub, which set-up may reach only on the base. The rest of Gradle's
    # folder cannot be shared, since its locks do not work between sandboxes.
    yield link(real(home(env)) / ".gradle/wrapper", cache / "gradle-wrapper")
    hooks = Path(env.get("PRE_COMMIT_HOME") or xdg(env, "CACHE", ".cache") / "pre-commit")
    if os.access(hooks / "db.db", os.F_OK):
        yield from readable(hooks)
    _share_installed_hooks(hooks / "db.db", cache)


def _prepare(cache: Path) -> None:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        for name in (*(f"cargo-{name}" for name in _CARGO_FOLDERS), "gradle-wrapper", "pre-commit"):
            with suppress(FileExistsError):
                (cache / name).mkdir()
    except OSError as error:
        raise ConfigError(
            f"The package cache {cache} cannot be made: {error.strerror}.",
            "Set XDG_CACHE_HOME to a folder that you can write, on a disk with room.",
        ) from error


def _share_installed_hooks(index: Path, cache: Path) -> None:
    """With a copy of its index, pre-commit finds the user's installed hooks, and needs no network."""
    copy = cache / "pre-commit" / index.name
    with suppress(OSError):  # then pre-commit installs its hooks itself, or says why it cannot
        if not index.is_file() or (os.path.lexists(copy) and copy.lstat().st_mtime >= index.stat().st_mtime):
            return
        folder = os.open(copy.parent, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            with index.open("rb") as source, tempfile.NamedTemporaryFile(dir=cache, delete=False) as draft:
                shutil.copyfileobj(source, draft)
            os.replace(draft.name, copy.name, dst_dir_fd=folder)
        finally:
            os.close(folder)
