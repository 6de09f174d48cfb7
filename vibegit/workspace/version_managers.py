"""What version managers know about the checkout by its path, and so would not find for a worktree."""

import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from vibegit.detect.folder import Folder, Value
from vibegit.process.sandbox.config_copies import read
from vibegit.process.sandbox.mounts import real
from vibegit.process.sandbox.surroundings import MISE_TRUST, Surroundings
from vibegit.process.sandbox.toolchains import home, xdg

_VERSION_FILES = (
    ".python-version", ".nvmrc", ".node-version", ".ruby-version", ".go-version", ".java-version",
    "rust-toolchain", "rust-toolchain.toml",
)  # fmt: skip
_TOOL_VERSIONS = ".tool-versions"
_MISE_NAMES = ("mise.local.toml", ".mise.local.toml", "mise.toml", ".mise.toml", ".config/mise.toml")
_MISE_FILE = re.compile(
    r"(?P<folder>(?:.*?/)??)(?:(?:\.config/|\.)?mise(?:[\w.-]*\.toml|(?:/|-tasks/).+)|\.tool-versions)"
)
_VERSION = re.compile(r"[\w.:@/+-]+")
_MAX_BYTES = 4_096


def find(checkout: Path, base: Folder, tracked: Collection[str], env: Mapping[str, str]) -> Surroundings:
    """`tracked` are the base's files."""
    if not env.get("HOME"):
        return Surroundings()
    files = dict(_version_files(checkout, tracked))
    if tools := _tools(checkout, tracked):
        files[_TOOL_VERSIONS] = "".join(f"{name} {versions}\n" for name, versions in tools.items())
    variables = {}
    python = files.get(".python-version", "").strip()
    if (checkout / ".python-version").is_file() and re.fullmatch(r"\d[\d.]*", python):
        variables["UV_PYTHON"] = python  # uv looks no higher than the project
    if toolchain := _rustup_override(checkout, env):
        variables["RUSTUP_TOOLCHAIN"] = toolchain
    everything_in = _mise_trusted_folders(env)
    return Surroundings(
        files=tuple(files.items()),
        variables=tuple(variables.items()),
        mise_trusted=tuple(_mise_configs(checkout, base, tracked, everything_in, env)),
        mise_folders=tuple(map(str, everything_in)),
    )


def _untracked(checkout: Path, tracked: Collection[str], *names: str) -> Iterator[Path]:
    """The files of those names, in the checkout and above it, that a worktree lacks. The nearest comes first."""
    for folder in (checkout, *checkout.parents):
        for name in names:
            if (folder != checkout or name not in tracked) and _is_regular_file(f"{folder}/{name}"):
                yield folder / name


def _is_regular_file(path: str) -> bool:
    """A link could lead to any file."""
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return False


def _text(file: Path) -> str:
    return read(file, _MAX_BYTES).encode(errors="replace").decode("utf-8-sig")


def _toml(file: Path) -> Value:
    return Folder(lambda _: read(file).encode(errors="replace"), lambda _: ()).toml("file")


def _version_files(checkout: Path, tracked: Collection[str]) -> Iterator[tuple[str, str]]:
    for name in _VERSION_FILES:
        if name not in tracked and (
            text := next(filter(None, map(_text, _untracked(checkout, (), name))), "")
        ):
            yield name, text


def _tools(checkout: Path, tracked: Collection[str]) -> dict[str, str]:
    """Only the versions of mise's configs, whose `env` is a usual place for secrets."""
    tools: dict[str, str] = {}
    for file in _untracked(checkout, tracked, *_MISE_NAMES, _TOOL_VERSIONS):
        if file.name == _TOOL_VERSIONS:
            rows = [line.partition("#")[0].split() for line in _text(file).splitlines()]
        else:
            table = _toml(file)["tools"]
            rows = [[name, *(table[name]["version"] or table[name]).lines] for name in table.names]
        for row in rows:
            if len(row) > 1 and all(map(_VERSION.fullmatch, row)):
                tools.setdefault(row[0], " ".join(row[1:]))
    return tools


def _rustup_override(checkout: Path, env: Mapping[str, str]) -> str:
    """What `rustup override set` chose, unless a toolchain file is nearer."""
    overrides = _toml(Path(env.get("RUSTUP_HOME") or home(env) / ".rustup", "settings.toml"))["overrides"]
    for folder in (checkout, *checkout.parents):
        if toolchain := overrides[str(folder)].text:
            return toolchain
        if any(os.access(folder / name, os.F_OK) for name in ("rust-toolchain", "rust-toolchain.toml")):
            break
    return ""


def _mise_trusted_folders(env: Mapping[str, str]) -> list[Path]:
    config = Path(env.get("MISE_CONFIG_DIR") or xdg(env, "CONFIG", ".config") / "mise", "config.toml")
    settings = _toml(Path(env.get("MISE_GLOBAL_CONFIG_FILE") or config))["settings"]
    entries = (
        env[MISE_TRUST].split(os.pathsep) if MISE_TRUST in env else settings["trusted_config_paths"].lines
    )
    paths = (home(env) / entry[2:] if f"{entry}/".startswith("~/") else Path(entry) for entry in entries)
    return [real(path) for path in paths if path.is_absolute()]


def _mise_configs(
    checkout: Path, base: Folder, tracked: Collection[str], everything_in: list[Path], env: Mapping[str, str]
) -> Iterator[str]:
    """`mise trust` leaves a link to the config's folder, or in its paranoid mode to the file."""
    state = Path(env.get("MISE_STATE_DIR") or xdg(env, "STATE", ".local/state") / "mise")
    trusted = set()
    with suppress(OSError):
        trusted = {real(entry) for entry in (state / "trusted-configs").iterdir()}
    if not trusted and not everything_in:
        return
    is_monorepo = checkout in trusted and any(
        base.toml(name)["experimental_monorepo_root"].raw is True for name in _MISE_NAMES
    )
    for path in sorted(tracked):
        if found := _MISE_FILE.fullmatch(path):
            places = {checkout / path, checkout / posixpath.normpath(found["folder"])}
            if is_monorepo or places & trusted or any(map((checkout / path).is_relative_to, everything_in)):
                yield path
