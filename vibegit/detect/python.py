"""The commands of a Python project, which is always installed into a `.venv` in the worktree."""

from vibegit.config import Commands
from vibegit.detect import python_dependencies
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*.txt",
    "*requirements*.in",
    "requirements/*.txt",
    "requirements/*.in",
    "constraints*.txt",
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "pylock*.toml",
    "Pipfile",
    "Pipfile.lock",
)

_SIGNS = (
    "pyproject.toml",
    "setup.py",
    "Pipfile",
    "tox.ini",
    "pytest.ini",
    "requirements.txt",
    "requirements/base.txt",
)


def commands(folder: Folder) -> Commands | None:
    if folder.has(*_SIGNS) or folder.ini("setup.cfg").names or any(python_dependencies.files(folder)):
        return _commands(folder)
    return None


def without_manifest(root: Folder) -> Commands:
    """For a tree of plain Python files that declares nothing."""
    guesses = [f"{name}/{file}" for name in root.names for file in ("__init__.py", "conftest.py")]
    is_python = any(name.endswith(".py") for name in root.names) or root.has(*guesses)
    found = _commands(root) if is_python else Commands()
    return found if found.checks else Commands()


def _commands(folder: Folder) -> Commands:
    from vibegit.detect import python_commands  # slow to import, and many runs need only MANIFESTS

    return python_commands.commands(folder)
