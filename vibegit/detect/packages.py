"""Chooses the packages of a monorepo whose commands check a change."""

import re
from collections.abc import Iterable, Iterator

from vibegit.config import Commands
from vibegit.detect.ecosystems import detect
from vibegit.detect.folder import Folder

# A manifest below one of these is data for the project's tests, or code that the project does not check.
_NO_PACKAGES = re.compile(
    r"(?i)\..*|_*(tests?|fixtures?)_*|test-?data|examples?|samples?|demos?|templates?|docs?|bench(es|marks?)?"
    r"|node_modules|vendor(ed)?|third[-_]?party"
)
_PROSE = re.compile(r"(?i)\.(md|rst|adoc)$|^\.changeset/")
_LISTED_DEPTH = 3


class Packages:
    """A package is a folder that has checks of its own. The root counts as one in any case."""

    def __init__(self, root: Folder) -> None:
        self._root = root
        self._detected: dict[str, Commands] = {}

    def commands(self, start: str = ".", changed: Iterable[str] = ()) -> Commands:
        """Those of the package that holds the folder `start`, and of each that holds a changed path."""
        chosen = {self._holder(start, start)}
        for path in changed:
            if (holder := self._holder(path, start)) != "." or not _PROSE.search(path):
                chosen.add(holder)
        if len(chosen) > 1 and not self._of(".").checks:
            chosen.discard(".")
        found = [self._of(folder) for folder in sorted(chosen) if not self._is_covered(folder, chosen)]
        if len(found) == 1:
            return found[0]
        return Commands(
            setup=_once(line for commands in found for line in commands.setup),
            checks=_once(line for commands in found for line in commands.checks),
            lock=_once(line for commands in found for line in commands.lock),
        )

    def unreached(self, later: "Packages", changed: Iterable[str]) -> list[str]:
        """The packages that the tree `later` adds among the changed paths, where no package here has checks."""
        if self._of(".").checks:
            return []
        added = {later._holder(path, ".") for path in changed if self._holder(path, ".") == "."}
        return sorted(added - {"."})

    def lock_commands(self, manifests: Iterable[str]) -> tuple[str, ...]:
        """What brings the lock files up to date with these manifests. That needs no checks."""
        lines: list[str] = []
        for manifest in manifests:
            nearest_first = map(self._of, reversed(self._folders(manifest, ".")))
            lines += next((found.lock for found in nearest_first if found.setup or found.lock), ())
        return _once(lines)

    def below_root(self) -> Iterator[str]:
        """The packages near the root, the nearest first."""
        level = [self._root]
        for _ in range(_LISTED_DEPTH):
            level = [
                child
                for folder in level
                for name in folder.names
                if not _NO_PACKAGES.fullmatch(name) and (child := folder.below(name)).names
            ]
            yield from (folder.path for folder in level if self._of(folder.path).checks)

    def _of(self, folder: str) -> Commands:
        if folder not in self._detected:
            self._detected[folder] = detect(self._root.below(folder))
        return self._detected[folder]

    def _holder(self, path: str, start: str) -> str:
        return next(
            (folder for folder in reversed(self._folders(path, start)) if self._of(folder).checks), "."
        )

    def _folders(self, path: str, start: str) -> list[str]:
        """Those on the way to `path` that may be packages. An example that the user works in may be one."""
        folders = ["."]
        for folder in self._root.toward(path):
            is_chosen = f"{start}/".startswith(f"{folder.path}/")
            if not is_chosen and _NO_PACKAGES.fullmatch(folder.path.rpartition("/")[2]):
                break
            folders.append(folder.path)
        return folders

    def _is_covered(self, package: str, chosen: set[str]) -> bool:
        """A workspace's checks cover its members, which install with the same line as it does."""
        above = (parent.path for parent in self._root.below(package).parents if parent.path in chosen)
        own = self._of(package).setup
        return any(line in own for parent in above for line in self._of(parent).setup)


def _once(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines))
