"""The commands of a Python project, which is always installed into `.venv` in the worktree."""

import re
import shlex

from vibegit.config import Commands
from vibegit.detect import python_dependencies as dependencies
from vibegit.detect import python_tools
from vibegit.detect.folder import Folder, Value
from vibegit.detect.python_dependencies import Bundle, Declaration, distributions
from vibegit.detect.python_tools import PYTHON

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

_PIP = f"{PYTHON} -m pip install --quiet"
_BASE_FILES = ("requirements.txt", "requirements/base.txt")
_HOOK_REPOSITORIES = {"ruff": "ruff-pre-commit", "flake8": "flake8", "mypy": "mirrors-mypy"}
_HOOK_VERSION = r"""(?:\.git)?['"]?\s+rev:\s*['"]?(?:\w{40}\s*# frozen: )?v?(\d+(?:\.\d+)+)"""


def commands(folder: Folder) -> Commands | None:
    has_manifest = folder.has("pyproject.toml", "setup.py", "Pipfile", "tox.ini", "pytest.ini", *_BASE_FILES)
    if has_manifest or folder.ini("setup.cfg").names or any(dependencies.files(folder)):
        found = _commands(folder)
        return Commands(
            setup=folder.inside(*found.setup),
            checks=folder.inside(*found.checks),
            lock=folder.inside(*found.lock),
        )
    return None


def without_manifest(root: Folder) -> Commands:
    """For a tree of plain Python files that declares nothing."""
    guesses = [f"{name}/{file}" for name in root.names for file in ("__init__.py", "conftest.py")]
    is_python = any(name.endswith(".py") for name in root.names) or root.has(*guesses)
    found = _commands(root) if is_python else Commands()
    return found if found.checks else Commands()


def _commands(folder: Folder) -> Commands:
    pyproject = folder.toml("pyproject.toml")
    offered = dependencies.offered(folder)
    always = _always_installed(folder, pyproject)
    checks = python_tools.checks(folder, always.union(*(bundle.provides for bundle in offered)))
    tools = [tool for check in checks for tool in check.needs if tool not in always]
    bundles = dependencies.chosen(offered, tools)
    provided = {name for bundle in bundles for name in bundle.provides}
    missing = [_pinned(folder, tool) for tool in tools if tool not in provided]
    if folder.has("uv.lock"):
        found = _uv(bundles, missing)
    elif folder.has("poetry.lock") or pyproject["tool"]["poetry"]["dependencies"]:
        found = _poetry(bundles, missing, locked=folder.has("poetry.lock"))
    elif folder.has("Pipfile"):
        found = _pipenv(bundles, missing, locked=folder.has("Pipfile.lock"))
    else:
        found = _pip(folder, bundles, missing)
    return found.but(checks=tuple(check.line for check in checks))


def _always_installed(folder: Folder, pyproject: Value) -> set[str]:
    pipfile = folder.toml("Pipfile")
    lines = pyproject["project"]["dependencies"].lines
    lines += pipfile["packages"].names + pipfile["dev-packages"].names
    if not folder.has("uv.lock", "poetry.lock", "Pipfile"):
        lines += [line for path in _BASE_FILES for line in Value(folder.text(path)).lines]
    return distributions(lines)


def _pinned(folder: Folder, tool: str) -> str:
    """A linter at the version of the project's pre-commit hook, since a newer one finds new problems."""
    hooks = folder.text(".pre-commit-config.yaml")
    found = re.search(f"/{_HOOK_REPOSITORIES.get(tool, tool)}{_HOOK_VERSION}", hooks)
    return f"{tool}=={found[1]}" if found else tool


def _uv(bundles: list[Bundle], missing: list[str]) -> Commands:
    options = _flags("--extra", bundles, Declaration.EXTRA) + _flags("--group", bundles, Declaration.GROUP)
    sync = shlex.join(["uv", "sync", "--frozen", *options])
    unlocked = _unlocked([bundle for bundle in bundles if bundle.name != "uv"], missing)
    return Commands(setup=(sync, *_install("uv pip install --python .venv", unlocked)), lock=("uv lock",))


def _poetry(bundles: list[Bundle], missing: list[str], *, locked: bool) -> Commands:
    options = _flags("--extras", bundles, Declaration.EXTRA)
    options += _flags("--with", bundles, Declaration.GROUP, Declaration.POETRY_GROUP)
    poetry = "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry"
    install = f"{poetry} {shlex.join(['install', '--no-interaction', *options])}"
    if not locked:
        install = f"rm -f poetry.lock && {install}"  # one from an earlier set-up would be out of date
    return Commands(
        setup=(install, *_install(_PIP, _unlocked(bundles, missing))),
        # Poetry 1 needs the option to keep the locked versions. Poetry 2 keeps them, and rejects it.
        lock=("{ poetry lock --no-update 2>/dev/null || poetry lock; }",) if locked else (),
    )


def _pipenv(bundles: list[Bundle], missing: list[str], *, locked: bool) -> Commands:
    pipenv = "PIPENV_VENV_IN_PROJECT=1 pipenv"
    install = f"{pipenv} sync --dev" if locked else f"{pipenv} install --dev --skip-lock"
    setup = (install, *_install(_PIP, _unlocked(bundles, missing)))
    return Commands(setup=setup, lock=(f"{pipenv} lock",) if locked else ())


def _pip(folder: Folder, bundles: list[Bundle], missing: list[str]) -> Commands:
    pyproject = folder.toml("pyproject.toml")
    extras = list(dict.fromkeys(bundle.name for bundle in bundles if bundle.kind is Declaration.EXTRA))
    groups = _flags("--group", bundles, Declaration.GROUP)
    setup = ["python3 -m venv .venv", *_install(_PIP, ["pip>=25.1"] if groups else [])]
    wanted = [word for path in _BASE_FILES if folder.has(path) for word in ("-r", path)]
    if folder.has("setup.py") or pyproject["build-system"] or (pyproject["project"] and folder.has("src")):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif pyproject["project"]:
        setup.append(_list_dependencies(extras))
        wanted += ["-r", ".venv/requirements.txt"]
    wanted += [*groups, *_unlocked(bundles, missing)]
    return Commands(setup=(*setup, *_install(_PIP, wanted)))


def _list_dependencies(extras: list[str]) -> str:
    """An application cannot be built, and pip has no way to install only what it depends on."""
    lists = "".join(f" + p['optional-dependencies']['{name}']" for name in extras)
    load = "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']"
    show = f"print(*p.get('dependencies', []){lists}, sep=chr(10))"
    return f'{PYTHON} -c "{load}; {show}" > .venv/requirements.txt'


def _flags(flag: str, bundles: list[Bundle], *kinds: Declaration) -> list[str]:
    return [word for bundle in bundles if bundle.kind in kinds for word in (flag, bundle.name)]


def _unlocked(bundles: list[Bundle], missing: list[str]) -> list[str]:
    """What no lock file covers, as arguments for pip."""
    listed = [line for bundle in bundles if bundle.kind is Declaration.LIST for line in bundle.requirements]
    return [*_flags("-r", bundles, Declaration.FILE), *listed, *missing]


def _install(installer: str, arguments: list[str]) -> list[str]:
    return [f"{installer} {shlex.join(arguments)}"] if arguments else []
