"""What OpenCode runs in: private XDG folders, as no variable of its own moves its state, and a shell."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from vibegit.agents.installed.documents import Document, merged, only, read_json, read_settings, user_folder
from vibegit.errors import ProviderRefused

# It sets the variables inside the sandbox, because the sandbox finds toolchains by their original values.
# The links let OpenCode's commands find the toolchains too.
LAUNCHER = """\
scratch=$1; shift
move() {
    mkdir -p "$scratch/$2/opencode"
    for entry in "$3"/*; do
        [ -e "$scratch/$2/${entry##*/}" ] || [ ! -e "$entry" ] || ln -s "$entry" "$scratch/$2/"
    done
    export "$1=$scratch/$2"
}
move XDG_CONFIG_HOME config "${XDG_CONFIG_HOME:-$HOME/.config}"
move XDG_DATA_HOME data "${XDG_DATA_HOME:-$HOME/.local/share}"
move XDG_STATE_HOME state "${XDG_STATE_HOME:-$HOME/.local/state}"
move XDG_CACHE_HOME cache "${XDG_CACHE_HOME:-$HOME/.cache}"
exec "$@"
"""
_SETTINGS = ("model", "provider", "enabled_providers", "disabled_providers")
_FILE = re.compile(r"\{file:([^}]+)\}")

# Opening the pipe for writing too, for a moment, keeps the open for reading from blocking.
_SCRIPT = """\
#!/bin/sh
(exec 3<>{pipe} 4<{pipe} 3>&-; read _ <&4; kill -s KILL 0) </dev/null >/dev/null 2>&1 &
exec {shell} "$@"
"""


def copy_downloads(cache: Path) -> None:
    """Its list of models and its search program, which it would otherwise fetch for every call."""
    (cache / "bin").mkdir(exist_ok=True)
    for name in ("models.json", "bin/rg"):
        with suppress(OSError):
            shutil.copy2(user_folder("XDG_CACHE_HOME", ".cache") / "opencode" / name, cache / name)


def user_settings(model: str) -> Document:
    """`model`, or else the user's own choice, with the settings of that model's vendor."""
    found = [(path, only(read_settings(path), _SETTINGS)) for path in _config_files()]
    for _, settings in reversed(found):
        model = model or settings.get("model", "")
    model = model or _last_used_model()
    result: Document = {"model": model} if model else {}
    for path, settings in found:
        settings.pop("model", None)
        if vendor := vendor_of(result):
            settings["provider"] = only(settings.get("provider"), [vendor])
        result = merged(result, _with_files(settings, path.parent))
    return result


def vendor_of(settings: Document) -> str:
    """Empty where OpenCode is left to choose among all that it is logged in to."""
    vendor = str(settings.get("model", "")).partition("/")[0]
    return "" if "{" in vendor else vendor


def _config_files() -> list[Path]:
    """In OpenCode's order, in which the last wins."""
    folder = user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    files = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    if named := os.environ.get("OPENCODE_CONFIG"):
        files.append(Path(named))
    if named := os.environ.get("OPENCODE_CONFIG_DIR"):
        files += [Path(named, "opencode.json"), Path(named, "opencode.jsonc")]
    return files


def _last_used_model() -> str:
    state = read_json(user_folder("XDG_STATE_HOME", ".local/state") / "opencode/model.json")
    match state.get("recent"):
        case [{"providerID": str(vendor), "modelID": str(name)}, *_]:
            return f"{vendor}/{name}"
    return ""


def _with_files(settings: Document, folder: Path) -> Document:
    """Fills in each `{file:PATH}`, since the sandbox hides that file."""

    def content(found: re.Match[str]) -> str:
        try:
            return (folder / Path(found[1]).expanduser()).read_text().strip()
        except (OSError, ValueError, RuntimeError) as error:
            cause = f"OpenCode's config in {folder} names a file that cannot be read: {error}."
            raise ProviderRefused(cause, "Correct that setting.") from error

    filled = dict(settings)
    for key, value in settings.items():
        if isinstance(value, str):
            filled[key] = _FILE.sub(content, value)
        elif isinstance(value, dict):
            filled[key] = _with_files(value, folder)
    return filled


class ShellWrapper:
    """A shell whose commands watch one pipe. Closing it, or vibe's death, ends them all."""

    def __init__(self, folder: Path) -> None:
        real, pipe = shutil.which("bash") or "/bin/sh", folder / "pipe"
        self.shell = folder / Path(real).name  # programs tell a shell's syntax by its name
        self.shell.write_text(_SCRIPT.format(pipe=shlex.quote(str(pipe)), shell=shlex.quote(real)))
        self.shell.chmod(0o700)
        os.mkfifo(pipe)
        self._pipe = os.open(pipe, os.O_RDWR)

    def close(self) -> None:
        os.close(self._pipe)
