"""Makes every Python that a command starts load the hook in data/runners/python, which reports tests."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from vibegit.verdict.report_files import find_reports, read_report

VARIABLE = "VIBE_PYTHON_HOOK"
HOOK_FOLDER = "python-hook"

_SOURCE = Path(__file__).parents[1] / "data/runners/python"
_SCRIPT = re.compile(r"(gnu)?makefile|\.?justfile|package\.json|taskfile\.ya?ml|\.env|.*\.(sh|bash|mk)", re.I)
_MAX_SCRIPTS = 100
_MAX_SCRIPT_BYTES = 256 * 1024
_LAUNCHERS = ("pytest", "py.test", "coverage", "tox", "nox", "uv", "poetry", "pdm", "pipenv", "hatch")
# These builds store the path of the Python that they find, and a shim lasts for one command.
_STORE_PATHS = ("CMakeLists.txt", "meson.build", "configure", "configure.ac", "binding.gyp")
_PTH_LINE = (
    f'import os, sys; hook = os.environ.get("{VARIABLE}"); '
    "hook and not sys.flags.ignore_environment and sys.path.insert(0, hook)"
)
_SHIM = """#!/bin/sh
shims={shims}
rest=":$PATH:"
while case $rest in *":$shims:"*) true ;; *) false ;; esac; do
    rest="${{rest%%":$shims:"*}}:${{rest#*":$shims:"}}"
done
rest=${{rest#:}}
PATH=${{rest%:}}
export PYTHONPATH={hook}"${{PYTHONPATH:+:$PYTHONPATH}}"
exec "${{0##*/}}" "$@"
"""


def prepare(folder: Path, worktree: Path, command: str | None) -> str:
    """Shell lines. The reports go to the folders `pytest` and `unittest` in `folder`."""
    hook = folder / HOOK_FOLDER
    hook.mkdir()
    for source in _SOURCE.glob("*.py"):
        shutil.copyfile(source, hook / source.name)
    lines = [f"export {VARIABLE}={shlex.quote(str(hook))}"]
    is_used = _uses_pythonpath(worktree, command or "")
    if is_used:
        # Setting it would change what `PYTHONPATH ?= src` and `$PYTHONPATH:src` mean.
        lines.append(f'[ -z "${{PYTHONPATH-}}" ] || PYTHONPATH="${VARIABLE}:$PYTHONPATH"')
    else:
        lines.append(f'export PYTHONPATH="${VARIABLE}${{PYTHONPATH:+:$PYTHONPATH}}"')
    if is_used or command is None:
        for path in _pth_files(worktree):
            lines.append(f"{{ echo {shlex.quote(_PTH_LINE)} > {shlex.quote(str(path))}; }} 2>/dev/null")
        lines += _shims(hook, worktree)
    lines.append(f'{{ env > "${VARIABLE}/environment"; }} 2>/dev/null || :')
    return "\n".join(lines)


def clean_up(worktree: Path) -> None:
    """A file that set-up did not make would make it run again."""
    for path in _pth_files(worktree):
        with suppress(OSError):
            path.unlink()


def _uses_pythonpath(worktree: Path, command: str) -> bool:
    """Whether the command names the variable, or a script that it is likely to run does."""
    if "PYTHONPATH" in command:
        return True
    words = [os.path.normpath(word) for word in re.findall(r"[\w./-]+", command)]
    named = [worktree / word for word in dict.fromkeys(words) if not word.startswith(("/", "..", "-"))]
    folders = dict.fromkeys([worktree, *filter(os.path.isdir, named)])
    scripts = [path for path in named if path not in folders]
    for folder in folders:
        scripts += [path for path in find_reports(folder, "*") if _SCRIPT.fullmatch(path.name)]
    scripts += [*find_reports(worktree / "scripts", "*"), *find_reports(worktree / "script", "*")]
    contents = (read_report(worktree, path, _MAX_SCRIPT_BYTES) for path in islice(scripts, _MAX_SCRIPTS))
    return any(b"PYTHONPATH" in content for content in contents)


def _pth_files(worktree: Path) -> list[Path]:
    """In the worktree's own virtual environments, whose programs a command may start by their paths."""
    found = (
        path for name in (".venv", "venv") for path in find_reports(worktree / name, "lib/*/site-packages")
    )
    root = worktree.resolve()
    return [path / "vibegit-hook.pth" for path in found if Path(os.path.realpath(path)).is_relative_to(root)]


def _shims(hook: Path, worktree: Path) -> list[str]:
    """Each puts the hook on PYTHONPATH at the last moment. Only programs that exist get one."""
    shims = hook / "bin"
    shims.mkdir()
    names = list(_LAUNCHERS)
    if not any(os.path.lexists(worktree / name) for name in _STORE_PATHS):
        names += ["python", "python3"]
    script = hook / "shim"
    script.write_text(_SHIM.format(shims=shlex.quote(str(shims)), hook=shlex.quote(str(hook))))
    script.chmod(0o755)
    link = f'ln -s ../shim "${VARIABLE}/bin/$vibe_program"'
    return [
        f"for vibe_program in {' '.join(names)}; do",
        f'    if command -v "$vibe_program" >/dev/null; then {link} 2>/dev/null; fi',
        "done",
        f'PATH="${VARIABLE}/bin:$PATH"',
    ]
