"""Makes every Python that a command starts load the hook in data/runners/python, which reports tests."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from vibegit.verdict.reports import shims
from vibegit.verdict.reports.report_files import find_reports, read_report

VARIABLE = "VIBE_PYTHON_HOOK"
HOOK_FOLDER = "python-hook"

_SOURCE = shims.SCRIPTS / "python"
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
_SHIM_END = """
export PYTHONPATH="$_folder${PYTHONPATH:+:$PYTHONPATH}"
exec "$_real" "$@"
"""


def prepare(folder: Path, worktree: Path, command: str | None) -> str:
    """Shell lines. The reports go to the folders `pytest` and `unittest` in `folder`."""
    if os.pathsep in str(folder):
        return ""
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
        lines.append(_shims(hook, worktree))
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


def _shims(hook: Path, worktree: Path) -> str:
    """Each puts the hook on PYTHONPATH at the last moment. Only a program that exists gets one."""
    programs = list(_LAUNCHERS)
    if not any(os.path.lexists(worktree / name) for name in _STORE_PATHS):
        programs += ["python", "python3"]
    (hook / "bin").mkdir()
    (hook / "real").write_text("\n")  # the script then looks for the program by its own name
    start = (shims.SCRIPTS / "shim_start.sh").read_text()
    script = hook / "shim"
    script.write_bytes(os.fsencode(f"#!/bin/sh\n_folder={shlex.quote(str(hook))}\n{start}{_SHIM_END}"))
    script.chmod(0o755)
    return (
        f"for vibe_program in {' '.join(programs)}; do\n"
        f'    ! command -v $vibe_program >/dev/null || ln -s ../shim "${VARIABLE}/bin/$vibe_program" 2>/dev/null\n'
        "done\n"
        f'PATH="${VARIABLE}/bin:$PATH"'
    )
