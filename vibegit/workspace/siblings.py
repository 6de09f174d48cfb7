"""Which folders outside the checkout its path dependencies may show, and what stays hidden in them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vibegit.detect.folder import Folder
from vibegit.detect.path_dependencies import paths_in
from vibegit.git.command import Git
from vibegit.process.sandbox.config_copies import read
from vibegit.process.sandbox.mounts import real
from vibegit.process.sandbox.surroundings import Sibling
from vibegit.process.secrets import Secrets

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_MANIFESTS = (*_PYTHON_MANIFESTS, "package.json", "Cargo.toml", "go.mod", "*.gemspec", "*/*.gemspec")
_ARCHIVES = (".tgz", ".tar.gz", ".whl", ".gem")
_PACKAGE_FOLDERS = ("node_modules", "target", "vendor")
_BUILD_FOLDER = re.compile(r"dist|build|lib|out|esm?|cjs|types|pkg|gen(erated)?|__pycache__|.*\.egg-info")
_CODE = re.compile(r".*\.([cm]?[jt]sx?|map|pyi?|rs|go|rb|h|so|dylib|node|wasm|lock)|package-lock\.json")
_SECRET_NAME = re.compile(
    r"(?i)\..*|.*(secret|credential|passw|token|(\b|_)local(\b|_)|id_(rsa|ed25519|ecdsa)).*"
    r"|.*\.(env|pem|key|p12|pfx|jks|keystore|tfvars|tfstate)"
)
_NOT_SOURCES = re.compile(r"\..*|node_modules|target|venv|__pycache__|.*\.egg-info")
_MAX_SIBLINGS = 50
_MAX_PROGRAMS = 20
_MAX_HIDDEN = 200  # each takes a descriptor


def find(
    checkout: Path, named: Iterable[str], secrets: Secrets, warn: Callable[[str], None]
) -> Iterator[Sibling]:
    """`named` are paths from the checkout. The dependencies' own path dependencies are followed."""
    pending = sorted(named)
    shown: dict[Path, Sibling] = {}
    for place in pending:  # it grows meanwhile
        path = Path(os.path.normpath(checkout / place))
        if not os.access(path, os.R_OK) or real(path).is_relative_to(checkout):
            continue
        if not _may_show(path, checkout) or not _is_package(path):
            warn(_not_shown(place, "it is no package, or may hold your secrets"))
            continue
        whole = _repository_around(path, checkout)
        for inner in sorted(_named_by(path, checkout) | _named_by(whole, checkout)):
            if inner not in pending:
                pending.append(inner)
        if (folder := real(whole)) in shown:
            shown[folder] = _with_package(shown[folder], real(path))
            continue
        if len(shown) == _MAX_SIBLINGS:
            warn(_not_shown(place, f"{_MAX_SIBLINGS} others are shown already"))
            continue
        hidden = tuple(_hidden(folder, secrets)) if folder.is_dir() else ()
        if len(hidden) > _MAX_HIDDEN:
            warn(_not_shown(place, f"it has over {_MAX_HIDDEN} untracked files that may be secret"))
            continue
        sibling = Sibling(place=os.path.relpath(whole, checkout), folder=folder, hidden=hidden)
        shown[folder] = _with_package(sibling, real(path))
    yield from shown.values()


def fingerprint(sibling: Sibling) -> Iterator[tuple[str, int, int]]:
    """Changes when the user edits or builds it."""
    files = [] if sibling.folder.is_dir() else [sibling.folder]
    for parent, folders, names in os.walk(sibling.folder):
        folders[:] = sorted(name for name in folders if not _NOT_SOURCES.fullmatch(name))
        files += (Path(parent, name) for name in sorted(names))
    for file in files:
        with suppress(OSError):
            found = file.stat()
            yield str(file), found.st_size, found.st_mtime_ns


def _with_package(sibling: Sibling, package: Path) -> Sibling:
    """Adds what the installers need of one of its packages."""
    programs = (real(package / name) for name in _bin_entries(package))
    shown = (
        file
        for file in programs
        if file.is_file() and file.is_relative_to(package) and not {file, *file.parents} & set(sibling.hidden)
    )
    return sibling.but(
        build_folders=tuple(
            dict.fromkeys((*sibling.build_folders, *_build_folders(package, sibling.hidden)))
        ),
        programs=tuple(dict.fromkeys((*sibling.programs, *shown)))[:_MAX_PROGRAMS],
    )


def _bin_entries(package: Path) -> list[str]:
    entry = _files_of(package).json("package.json")["bin"]
    texts = (entry.text, *(entry[name].text for name in entry.names))
    return [text for text in texts if text and text.isprintable()]


def _files_of(package: Path) -> Folder:
    return Folder(lambda name: read(package / name).encode(errors="surrogateescape"), lambda _: ())


def _not_shown(place: str, cause: str) -> str:
    return (
        f"The path dependency {place} is hidden from commands, since {cause}. "
        "To show it whole, add it to allow_read under [security] in .vibe/config.toml."
    )


def _may_show(path: Path, checkout: Path) -> bool:
    """Not the home folder, nothing around that or the checkout, and nothing in a dot folder such as `.ssh`."""
    folder, home = real(path), real(Path(os.path.expanduser("~")))  # noqa: PTH111 (Path's raises with no home)
    if home.is_relative_to(folder) or checkout.is_relative_to(folder):
        return False
    steps = Path(os.path.relpath(folder, checkout)).parts
    return not any(step.startswith(".") and step != ".." for step in steps)


def _is_package(path: Path) -> bool:
    if path.is_file():
        return real(path).name.endswith(_ARCHIVES)
    return any(any(path.glob(pattern)) for pattern in _MANIFESTS)


def _repository_around(path: Path, checkout: Path) -> Path:
    """A member of a workspace needs the workspace's manifest and installed packages too."""
    for folder in (path, *path.parents) if path.is_dir() else ():
        if not _may_show(folder, checkout):
            break
        if os.path.lexists(folder / ".git"):
            return folder
    return path


def _named_by(package: Path, checkout: Path) -> set[str]:
    if not package.is_dir():
        return set()
    files = _files_of(package)
    paths = {path for file in package.iterdir() for path in paths_in(files, file.name)}
    return {os.path.relpath(package / path, checkout) for path in paths}


def _build_folders(package: Path, hidden: Collection[Path]) -> Iterator[Path]:
    if any((package / name).is_file() for name in _PYTHON_MANIFESTS):
        for folder in (package, package / "src"):
            if folder.is_dir() and real(folder) == folder and not set(hidden) & {folder, *folder.parents}:
                yield folder


def _hidden(root: Path, secrets: Secrets) -> Iterator[Path]:
    """The git folder, and of what git does not track, all that is neither a source nor built from one."""
    tracked = _listed(root, "--cached")
    tracked |= {folder for file in tracked for folder in file.parents}
    ignored = _listed(root, "--others", "--ignored", "--exclude-standard", "--directory")
    for parent, folders, files in os.walk(root):
        for name in sorted(folders):
            folder = Path(parent, name)
            if folder in tracked or folder.is_symlink():
                continue
            if name in _PACKAGE_FOLDERS:
                folders.remove(name)
            elif _SECRET_NAME.fullmatch(name) or (folder in ignored and not _BUILD_FOLDER.fullmatch(name)):
                folders.remove(name)
                yield folder
        for file in (Path(parent, name) for name in sorted(files)):
            if (
                file not in tracked
                and not file.is_symlink()
                and _may_be_secret(file, file in ignored, secrets)
            ):
                yield file


def _may_be_secret(file: Path, is_ignored: bool, secrets: Secrets) -> bool:
    if not _CODE.fullmatch(file.name):
        if is_ignored or _SECRET_NAME.fullmatch(file.name):
            return True
    elif is_ignored and _SECRET_NAME.fullmatch(file.name):
        return True
    return file.suffix != ".pyc" and secrets.find(read(file, 20_000)) is not None


def _listed(root: Path, *options: str) -> set[Path]:
    if not os.path.lexists(root / ".git"):
        return set()
    names = Git(root).attempt("ls-files", "-z", *options).out
    return {root / name for name in names.split("\0") if name}
