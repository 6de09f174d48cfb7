"""The dependencies that a manifest names by a relative path."""

import posixpath
import re
from collections.abc import Iterator

from vibegit.detect.folder import Folder, Value

ENDINGS = ("package.json", ".toml", "Pipfile", "go.mod", "go.work", "Gemfile", "gems.rb", ".txt", ".in")
"""Of the files that can name one."""

_NPM_TABLES = (
    "dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides", "resolutions",
    "pnpm", "workspaces",
)  # fmt: skip
_TOML_TABLE = re.compile(r"(.*[-_])?(dependencies|packages)|dependency-groups|sources|patch|replace|members")
_REQUIREMENTS = re.compile(r"(.*/)?(.*requirements.*|requirements/.*)\.(txt|in)")
_RELATIVE = r"\.\.?(?:/[^\s\[;#]*)?"
# As in `-e ../lib[test]`, `lib @ file:../lib`, and PDM's and Hatch's ways to name the project's folder.
_REQUIREMENT = re.compile(
    r"(?:(?:-e|--editable)[\s=]*)?(?:[\w.\[\],-]+\s*@\s*)?(?:file:/*)?"
    rf"(?:\$\{{PROJECT_ROOT\}}/|\{{root:uri\}}/)?({_RELATIVE})"
)
_GO = re.compile(r"""(?:=>|^[ \t]*use|^)[ \t]*["`]?(\.\.?/[^\s"`]*)""", re.MULTILINE)
_GEM = re.compile(r"""^[^#\n]*\bpath(?::|\s*=>|\s|\()\s*["']([^"'\n]+)["']""", re.MULTILINE)


def paths_in(folder: Folder, file: str) -> set[str]:
    """Each is from the tree's root, and starts with `..` if it leads out. `file` need not be a manifest."""
    start = posixpath.join(folder.path, posixpath.dirname(file))
    named = (path for path in _named(folder, file) if path.startswith(".") and path.isprintable())
    return {posixpath.normpath(f"{start}/{path}") for path in named}


def _named(folder: Folder, file: str) -> Iterator[str]:
    name = posixpath.basename(file)
    if name == "package.json":
        for table in _NPM_TABLES:
            for text in _strings(folder.json(file)[table]):
                yield re.sub("^(file|link|portal):", "", text)
    elif name in ("pyproject.toml", "Pipfile", "Cargo.toml"):
        yield from _in_toml(folder.toml(file))
    elif name in ("go.mod", "go.work"):
        yield from _GO.findall(re.sub(r"//.*", "", folder.text(file)))
    elif name in ("Gemfile", "gems.rb"):
        yield from _GEM.findall(folder.text(file))
    elif name.endswith((".txt", ".in")) and _REQUIREMENTS.fullmatch(file):
        # pip starts at the folder that it runs in, which is above a folder of requirements files.
        up = "../" if posixpath.basename(posixpath.dirname(file)) == "requirements" else ""
        for line in folder.text(file).splitlines():
            if found := _REQUIREMENT.match(line.strip()):
                yield up + found[1]


def _in_toml(table: Value) -> Iterator[str]:
    for name in table.names:
        if not _TOML_TABLE.fullmatch(name):
            yield from _in_toml(table[name])
            continue
        for text in _strings(table[name]):
            if text.startswith(".") and "[" not in text:
                yield text
            elif found := _REQUIREMENT.match(text):
                yield found[1]


def _strings(value: Value) -> Iterator[str]:
    if value.text:
        yield value.text
    for inner in (*value.items, *(value[name] for name in value.names)):
        yield from _strings(inner)
