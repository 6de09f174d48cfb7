"""The lines that install a Python project into `.venv`, with uv, Poetry, Pipenv or pip."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from vibegit.config import Commands
from vibegit.detect.folder import Folder
from vibegit.detect.python_dependencies import Bundle, Declaration
from vibegit.detect.python_runs import is_project

_LOOSE = (Declaration.FILE, Declaration.PATH, Declaration.LIST)


def python(home: Folder, place: str) -> str:
    """The interpreter of the environment in `home`, for a line that runs in `place`."""
    return shlex.quote(posixpath.relpath(f"{home.path}/.venv/bin/python", place))


def commands(folder: Folder, bundles: list[Bundle], tools: list[str]) -> Commands:
    poetry = folder.toml("pyproject.toml")["tool"]["poetry"]
    if folder.has("uv.lock"):
        found = uv_sync(folder, bundles)
        return found.but(setup=(*found.setup, *uv_additions(folder, found.setup[0], bundles, tools)))
    if folder.has("poetry.lock") or poetry["dependencies"] or poetry["group"]:
        found = _poetry(bundles, locked=folder.has("poetry.lock"))
        rest = _pip_lines(folder, bundles, [])
    elif folder.has("Pipfile"):
        found = _pipenv(locked=folder.has("Pipfile.lock"))
        rest = _pip_lines(folder, bundles, [])
    else:
        found, project = _pip(folder, bundles)
        rest = _pip_lines(folder, bundles, project)
    setup = (*folder.inside(*found.setup), *rest, *_pip_lines(folder, [], tools))
    return Commands(setup=setup, lock=folder.inside(*found.lock))


def uv_sync(home: Folder, bundles: list[Bundle], *options: str) -> Commands:
    locked = home.has("uv.lock")
    bundles = _without_conflicts(home, bundles)
    lists = _flags("--extra", bundles, Declaration.EXTRA) + _flags("--group", bundles, Declaration.GROUP)
    sync = shlex.join(["uv", "sync", *(["--frozen"] if locked else []), *options, *lists])
    return Commands(setup=home.inside(sync), lock=home.inside("uv lock") if locked else ())


def uv_additions(home: Folder, sync: str, bundles: list[Bundle], tools: list[str]) -> Iterator[str]:
    """What the lock file does not cover. `sync` is the line that installed the rest."""
    loose = [bundle for bundle in bundles if bundle.name != "uv"]
    for place, arguments in _batches(home, loose, []):
        line = _uv_pip(home, place, arguments)
        if any(word == "-r" or re.search("[<=]", word) for word in arguments):
            # Its pins may have moved locked packages, to versions that the other locked ones cannot work with.
            line = f"{line} && {sync} --inexact" if place.path == "." else f"({line}) && {sync} --inexact"
        yield line
    if tools:
        yield _uv_pip(home, home, tools)


def _uv_pip(home: Folder, place: Folder, arguments: list[str]) -> str:
    environment = posixpath.relpath(f"{home.path}/.venv", place.path)
    return place.inside(shlex.join(["uv", "pip", "install", "--python", environment, *arguments]))[0]


def _without_conflicts(home: Folder, bundles: list[Bundle]) -> list[Bundle]:
    """Of the lists that uv may not install together, the first stays."""
    for conflict in home.toml("pyproject.toml")["tool"]["uv"]["conflicts"].items:
        names = {item["extra"].text or item["group"].text for item in conflict.items}
        first = next((bundle.name for bundle in bundles if bundle.name in names), "")
        bundles = [bundle for bundle in bundles if bundle.name == first or bundle.name not in names]
    return bundles


def _poetry(bundles: list[Bundle], *, locked: bool) -> Commands:
    options = _flags("--extras", bundles, Declaration.EXTRA)
    options += _flags("--with", bundles, Declaration.GROUP, Declaration.POETRY_GROUP)
    poetry = "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry"
    install = f"{poetry} {shlex.join(['install', '--no-interaction', *options])}"
    if not locked:
        install = f"rm -f poetry.lock && {install}"  # one from an earlier set-up would be out of date
    # Poetry 1 needs the option to keep the locked versions. Poetry 2 keeps them, and rejects it.
    lock = "{ poetry lock --no-update 2>/dev/null || poetry lock; }"
    return Commands(setup=(install,), lock=(lock,) if locked else ())


def _pipenv(*, locked: bool) -> Commands:
    pipenv = "PIPENV_VENV_IN_PROJECT=1 pipenv"
    install = f"{pipenv} sync --dev" if locked else f"{pipenv} install --dev --skip-lock"
    return Commands(setup=(install,), lock=(f"{pipenv} lock",) if locked else ())


def _pip(folder: Folder, bundles: list[Bundle]) -> tuple[Commands, list[str]]:
    """What makes the environment, and pip's arguments for the project itself."""
    pyproject = folder.toml("pyproject.toml")
    extras = _names(bundles, Declaration.EXTRA)
    groups = _flags("--group", bundles, Declaration.GROUP)
    setup = ["python3 -m venv .venv"]
    if groups:
        setup.append(".venv/bin/python -m pip install --quiet 'pip>=25.1'")
    wanted = [word for path in _path_dependencies(folder) for word in ("-e", path)]
    if folder.has("setup.py") or pyproject["build-system"] or (pyproject["project"] and folder.has("src")):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif pyproject["project"]:
        setup.append(_list_dependencies(extras))
        wanted += ["-r", ".venv/requirements.txt"]
    return Commands(setup=tuple(setup)), [*wanted, *groups]


def _path_dependencies(folder: Folder) -> list[str]:
    """pip does not read uv's table of sources, and would look for these packages in the index."""
    found = [folder]
    for current in found:
        sources = current.toml("pyproject.toml")["tool"]["uv"]["sources"]
        for place in (current.below(sources[name]["path"].text or ".") for name in sources.names):
            if place not in found and is_project(place):
                found.append(place)
    paths = (posixpath.relpath(place.path, folder.path) for place in found[1:])
    return [path if path.startswith("..") else f"./{path}" for path in paths]


def _list_dependencies(extras: list[str]) -> str:
    """An application cannot be built, and pip has no way to install only what it depends on."""
    lists = "".join(f" + p['optional-dependencies']['{name}']" for name in extras)
    load = "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']"
    show = f"print(*p.get('dependencies', []){lists}, sep=chr(10))"
    return f'.venv/bin/python -c "{load}; {show}" > .venv/requirements.txt'


def _pip_lines(home: Folder, bundles: list[Bundle], first: list[str]) -> Iterator[str]:
    for place, arguments in _batches(home, bundles, first):
        yield from place.inside(f"{python(home, place.path)} -m pip install --quiet {shlex.join(arguments)}")


def _batches(home: Folder, bundles: list[Bundle], first: list[str]) -> Iterator[tuple[Folder, list[str]]]:
    """One call of pip for all that can be installed together. It comes last, so the project stays editable."""
    together: dict[tuple[str, ...], None] = {}
    apart: dict[tuple[str, bool], dict[tuple[str, ...], None]] = {}
    for bundle in (bundle for bundle in bundles if bundle.kind in _LOOSE):
        if bundle.kind is Declaration.LIST:
            together |= {(line,): None for line in bundle.requirements}
            continue
        pair = ("-r" if bundle.kind is Declaration.FILE else "-e", bundle.name)
        # pip refuses an editable package beside hashes, or beside a copy of the same package.
        is_alone = any(re.search(r"--hash|^\.(?:\[|/?$)", line) for line in bundle.requirements)
        is_apart = is_alone or bundle.folder != home.path
        (apart.setdefault((bundle.folder, is_alone), {}) if is_apart else together)[pair] = None
    for (place, _), pairs in apart.items():
        yield home.root.below(place), _flat(pairs)
    if first or together:
        yield home, [*first, *_flat(together)]


def _flat(groups: Iterable[tuple[str, ...]]) -> list[str]:
    return [word for group in groups for word in group]


def _names(bundles: list[Bundle], *kinds: Declaration) -> list[str]:
    return list(dict.fromkeys(bundle.name for bundle in bundles if bundle.kind in kinds))


def _flags(flag: str, bundles: list[Bundle], *kinds: Declaration) -> list[str]:
    return [word for name in _names(bundles, *kinds) for word in (flag, name)]
