"""Making a command find the worktree's code and tools before those of the user's checkout."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path


class SearchPaths:
    """Without this, tests pass or fail on code that the task has not touched."""

    def __init__(self, folders: Sequence[Path], env: Mapping[str, str]) -> None:
        checkouts = [folder for folder in folders if (folder / ".git").exists()]
        forms = (form for path in checkouts for form in (path.absolute(), path.resolve()))
        self._checkouts = list(dict.fromkeys(forms))
        self._editable = list(_editable_roots(self._checkouts, env)) if checkouts else []

    def aimed_at(self, worktree: Path, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to change. What the worktree lacks is still found in the checkout."""
        venv = worktree / ".venv"
        has_venv = (venv / "pyvenv.cfg").is_file()
        first = {
            "PATH": [venv / "bin"] if has_venv else [],
            "PYTHONPATH": [twin for root in self._editable for twin in self._twin(root, worktree)],
            "NODE_PATH": [],
        }
        changed = {"VIRTUAL_ENV": str(venv)} if has_venv else {}
        for name, paths in first.items():
            entries = [str(path) for path in paths]
            if name in env:
                for entry in env[name].split(os.pathsep):
                    entries += [*map(str, self._twin(Path(entry), worktree)), entry]
            if entries:
                changed[name] = os.pathsep.join(dict.fromkeys(entries))
        return changed

    def _twin(self, path: Path, worktree: Path) -> list[Path]:
        """The same place in the worktree, if `path` is in a checkout and the worktree has it."""
        twins = (worktree / path.relative_to(root) for root in self._checkouts if path.is_relative_to(root))
        return [twin for twin in twins if os.access(twin, os.F_OK)]


def _editable_roots(checkouts: Sequence[Path], env: Mapping[str, str]) -> Iterator[Path]:
    """The folders of a checkout from which the user's Pythons import, after `pip install -e`."""
    inside = re.compile(f"(?:{'|'.join(re.escape(str(path)) for path in checkouts)})(?:/[^'\"\r\n]*|$)", re.M)
    for packages in _site_packages(env):
        for file in (*packages.glob("*.pth"), *packages.glob("__editable__*_finder.py")):
            with suppress(OSError):
                text = file.read_text(errors="replace")
                if file.suffix == ".pth":
                    yield from map(Path, inside.findall(text))
                else:  # setuptools maps each package to its own folder
                    mapping = "".join(re.findall("^MAPPING.*", text, re.M))
                    yield from (Path(path).parent for path in inside.findall(mapping))


def _site_packages(env: Mapping[str, str]) -> Iterator[Path]:
    folders = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    for folder in dict.fromkeys([*folders, Path(env.get("HOME", "/"), ".local/bin")]):
        versions = "versions/*/" if folder.name == "shims" else ""
        with suppress(OSError):
            yield from folder.parent.glob(f"{versions}lib/python3*/site-packages")
