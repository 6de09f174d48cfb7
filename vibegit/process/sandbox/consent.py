"""The user's answer to whether commands may run on a machine that has no sandbox."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from vibegit.config import SandboxMode
from vibegit.errors import ConfigError
from vibegit.process.sandbox.config_copies import read

_QUESTION = (
    "Without it, commands that a model writes can read your files and credentials, and use your network.\n"
    "Run them unconfined on this machine? Your answer is kept for every repository."
)
_TURN_OFF = 'To run without it, set sandbox = "off" under [security].'


def require(
    obstacle: ConfigError, mode: SandboxMode, *, unattended: bool, confirm: Callable[[str], bool] | None
) -> None:
    """Raises ConfigError unless the user agrees, now or earlier, to go without the sandbox."""

    def refusal(reason: str, way_out: str = _TURN_OFF) -> ConfigError:
        return ConfigError(f"{obstacle.cause} {reason}", f"{obstacle.remedy} {way_out}")

    if mode is SandboxMode.REQUIRED:
        raise refusal("The config requires it.")
    if unattended:
        raise refusal("An unattended run requires it.")
    agreed = _remembered()
    if agreed is None and confirm:
        agreed = confirm(f"{obstacle}\n{_QUESTION}")
        _remember(agreed)
    if agreed is None:
        raise refusal("Commands that a model writes do not run without it.")
    if not agreed:
        raise refusal("You chose not to run without it.", how_to_take_back())


def how_to_take_back() -> str:
    return f"To take your answer back: rm {shlex.quote(str(_file()))}"


def _file() -> Path:
    return platformdirs.user_state_path("vibegit") / "run-unconfined"


def _remembered() -> bool | None:
    return {"yes": True, "no": False}.get(read(_file()).strip())


def _remember(agreed: bool) -> None:
    with suppress(OSError):  # the answer still holds for this run, and the next one asks again
        _file().parent.mkdir(parents=True, exist_ok=True)
        _file().write_text("yes\n" if agreed else "no\n", encoding="utf-8")
