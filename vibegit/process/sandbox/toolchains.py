"""What a command sees of the user's home: programs and their settings, and nothing else."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from vibegit.process.sandbox.config_copies import cleaned, git_paths, read, with_includes
from vibegit.process.sandbox.mounts import Mount, readable, real
from vibegit.process.secrets import Secrets

# Version managers, whose shims on PATH lead to programs elsewhere.
_IN_HOME = """
    .pyenv .rustup .nvm .fnm .volta .nodenv .asdf .tool-versions .rbenv .rvm .goenv .jenv .rubies
    .sdkman/candidates .bun/install/global .nix-profile sdk .gem/ruby
"""
_IN_DATA = "uv/python uv/tools mise fnm pipx/venvs pnpm/global pypoetry/venv gem/ruby"
_IN_CONFIG = "git/ignore git/attributes"
_IN_CACHE = "ms-playwright puppeteer Cypress"

_SETTINGS_IN_HOME = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pip/pip.conf .m2/settings.xml .bundle/config .asdfrc
"""
_SETTINGS_IN_CONFIG = """
    pip/pip.conf uv/uv.toml pypoetry/config.toml pnpm/rc .bunfig.toml go/env mise/config.toml
    mise/mise.toml uv/.python-version
"""
_SYSTEM_SETTINGS = """
    etc/pip.conf etc/xdg/pip/pip.conf etc/npmrc etc/uv/uv.toml usr/etc/npmrc usr/local/etc/npmrc
    opt/homebrew/etc/npmrc
"""
_MACOS_SETTINGS = (
    "Library/Application Support/pip/pip.conf",
    "Library/Application Support/pypoetry/config.toml",
    "Library/Application Support/go/env",
    "Library/Preferences/pnpm/rc",
)
_SETTINGS_VARIABLE = re.compile(r"(?i).*(?:USERCONFIG|GLOBALCONFIG|_CONFIG_FILE)|GOENV")
_NOT_A_TOOLCHAIN = re.compile(
    r"(?i)PATH|HOME|PWD|TMPDIR|XDG_.*|GIT_CONFIG_.*|(?:CARGO|POETRY)_HOME|BUN_INSTALL|MISE_.*_PATHS"
)

# Not the whole of a program's own folder: many keep a token beside their `bin`.
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
_WHOLE_PREFIX_MARKS = (
    "pyvenv.cfg",
    "conda-meta",
    "pkg/tool",
    "lib/jvm.cfg",
    "versions",
    "installs",
    "specifications",
)


def home(env: Mapping[str, str]) -> Path:
    return Path(env["HOME"])


def xdg(env: Mapping[str, str], name: str, default: str) -> Path:
    value = env.get(f"XDG_{name}_HOME", "")
    return Path(value) if value.startswith("/") else home(env) / default


def cargo_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CARGO_HOME") or home(env) / ".cargo")


def programs(env: Mapping[str, str]) -> Iterator[Mount]:
    yield from readable(*_below(home(env), _IN_HOME), cargo_home(env) / "bin")
    yield from readable(*_below(xdg(env, "DATA", ".local/share"), _IN_DATA))
    yield from readable(*_below(xdg(env, "CONFIG", ".config"), _IN_CONFIG))
    yield from readable(*_below(xdg(env, "CACHE", ".cache"), _IN_CACHE))
    yield from readable(*(home(env) / ".local/lib").glob("python3*"))


def settings_files(env: Mapping[str, str]) -> list[Path]:
    """Where package managers keep the user's and the system's settings. Not all of them exist."""
    files = _below(Path("/"), _SYSTEM_SETTINGS)
    files += [Path(value) for name, value in env.items() if _SETTINGS_VARIABLE.fullmatch(name)]
    if env.get("HOME"):
        files += _below(home(env), _SETTINGS_IN_HOME)
        files += _below(xdg(env, "CONFIG", ".config"), _SETTINGS_IN_CONFIG)
        files += _below(cargo_home(env), "config.toml config")
        files += [home(env) / name for name in _MACOS_SETTINGS]
    return files


def settings(env: Mapping[str, str], secrets: Secrets) -> Iterator[Mount]:
    configs = [home(env) / ".gitconfig", xdg(env, "CONFIG", ".config") / "git/config", Path("/etc/gitconfig")]
    configs += [Path(env[name]) for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM") if name in env]
    configs = with_includes(home(env), *configs)
    yield from cleaned(secrets, *settings_files(env), *configs)
    named = git_paths("hooksPath|excludesFile|attributesFile", home(env), *configs)
    yield from readable(*filter(Path.is_absolute, named))


def named_paths(name: str, value: str) -> set[Path]:
    """The paths in a variable that a command is given: a CA bundle, a JDK, a folder of wheels."""
    if _NOT_A_TOOLCHAIN.fullmatch(name):
        return set()
    parts = {value, *value.split(":"), *value.replace("file://", "").split()}
    return {Path(part) for part in parts if re.match("/[^/]", part)}


def on_path(folder: Path) -> Iterator[Mount]:
    """A folder of PATH, with what the programs in it need."""
    yield from installation(folder)
    try:
        links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink()]
    except OSError:
        return
    for path in links:
        yield from program(path)


def program(path: Path) -> Iterator[Mount]:
    yield from readable(path)
    target = real(path)
    if target.parent.name == "bin" or "node_modules" in target.parts:
        yield from installation(target.parent)


def installation(folder: Path) -> Iterator[Mount]:
    yield from readable(folder)
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield from readable(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
    elif any(os.access(prefix / mark, os.F_OK) for mark in _WHOLE_PREFIX_MARKS):
        yield from readable(prefix)
        base = re.search(r"^home = (/.+)$", read(prefix / "pyvenv.cfg"), re.MULTILINE)
        if base and any(Path(base[1]).glob("py*")):  # anyone can write that file, and name any folder
            yield from _beside(Path(base[1]))
    else:
        yield from _beside(folder)


def _beside(folder: Path) -> Iterator[Mount]:
    yield from readable(folder, *(folder.parent / name for name in _BESIDE_BIN if folder.name == "bin"))


def _below(folder: Path, names: str) -> list[Path]:
    return [folder / name for name in names.split()]
