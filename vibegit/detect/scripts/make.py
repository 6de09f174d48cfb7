"""What `make TARGET` runs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from vibegit.detect.folder import Folder
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import UNKNOWN, Call, operands, values

_FILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"(export\s+|override\s+)?([\w.-]+)\s*(\?|\+|!|:*)=\s*(.*)")
_REFERENCE = re.compile(r"\$(?:\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)|\{([^{}]*)\}|(.))")
_BUILT_IN = {"MAKE": "make", "CURDIR": ".", "PWD": ".", "RM": "rm -f", "$": "$"}


@dataclass
class _Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class _Makefile:
    rules: dict[str, _Rule] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)


def targets(folder: Folder) -> list[str]:
    """Those that are written out in the folder's Makefile, the default first."""
    return [name for name in folder.once(_read).rules if not name.startswith(".") and "%" not in name]


def follow(root: Folder, call: Call) -> Iterator[Call]:
    start = call.inner("/".join(values(call.arguments, "-C", "--directory")))
    folder = root.below(start.folder)
    words = operands(call.arguments, ("-C", "--directory", "-f", "--file"))
    given = dict(word.split("=", 1) for word in words if "=" in word)
    makefile = _read(folder, "".join(values(call.arguments, "-f", "--file")[:1]), {**call.env, **given})
    variables = makefile.variables | given
    exported = {name: _expand(variables[name], variables) for name in sorted(makefile.exported)}
    start = replace(start, env={**start.env, **exported})
    goals = [word for word in words if "=" not in word and not word.isdigit()]
    done: set[str] = set()

    def build(target: str, depth: int) -> Iterator[Call]:
        if target in done or target not in makefile.rules or depth > 20:
            return
        done.add(target)
        rule = makefile.rules[target]
        for prerequisite in rule.prerequisites:
            yield from build(prerequisite, depth + 1)
        for line in rule.recipe:
            text = _expand(line, {**variables, **rule.variables, **given, "@": target})
            script = text.lstrip("@+- \t")
            is_ignored = "-" in text.removesuffix(script)
            yield from shell.calls(script, replace(start, is_required=start.is_required and not is_ignored))

    for goal in goals or variables.get(".DEFAULT_GOAL", "").split() or targets(folder)[:1]:
        yield from build(goal, 0)


def _read(folder: Folder, path: str = "", preset: Mapping[str, str] | None = None) -> _Makefile:
    makefile = _Makefile(variables=dict(preset or {}))
    current: list[_Rule] = []
    path = path or next((name for name in _FILES if folder.has(name)), _FILES[0])
    for line in _lines(folder, path, makefile.variables, {path}):
        if line.startswith("\t") and current:
            for rule in current:
                rule.recipe.append(line)
        elif found := _ASSIGNMENT.fullmatch(line.partition("#")[0].strip()):
            _assign(makefile, *found.groups(""))
            current = []
        elif found := re.fullmatch(r"([^:#]+)::?([^#;]*)(?:;(.*)|#.*)?", line):
            names = _expand(found[1], makefile.variables).split()
            current = [makefile.rules.setdefault(name, _Rule()) for name in names]
            for rule in current:
                if own := _ASSIGNMENT.fullmatch(found[2].strip()):
                    rule.variables[own[2]] = own[4]
                else:
                    rule.prerequisites += _expand(found[2], makefile.variables).split()
                    rule.recipe += [found[3]] if found[3] else []
    return makefile


def _assign(makefile: _Makefile, prefix: str, name: str, kind: str, value: str) -> None:
    variables = makefile.variables
    if prefix.startswith("export"):
        makefile.exported.add(name)
    if kind == "?":
        variables.setdefault(name, value)
    elif kind == "+":
        variables[name] = f"{variables.get(name, '')} {value}"
    elif kind == "!":
        variables[name] = UNKNOWN
    else:
        variables[name] = _expand(value, variables).replace("$", "$$") if kind else value


def _lines(folder: Folder, path: str, variables: Mapping[str, str], seen: set[str]) -> Iterator[str]:
    """With included files put in, and only the branches of conditionals that apply."""
    branches: list[bool] = []
    for line in re.sub(r"\\\r?\n\s*", " ", folder.text(path)).splitlines():
        keyword, _, rest = line.lstrip(" ").rstrip().partition(" ")
        if keyword in ("ifeq", "ifneq", "ifdef", "ifndef", "define"):
            branches.append(_holds(keyword, rest.strip(), variables))
        elif keyword == "else" and branches:
            keyword, _, rest = rest.partition(" ")
            branches[-1] = not branches[-1] and (not keyword or _holds(keyword, rest, variables))
        elif keyword in ("endif", "endef"):
            branches = branches[:-1]
        elif all(branches) and keyword in ("include", "-include"):
            for other in _expand(rest, variables).split():
                if other not in seen and len(seen) < 20:
                    seen.add(other)
                    yield from _lines(folder, other, variables, seen)
        elif all(branches):
            yield line


def _holds(keyword: str, condition: str, variables: Mapping[str, str]) -> bool:
    if keyword in ("ifdef", "ifndef"):
        return bool(variables.get(condition)) == (keyword == "ifdef")
    left, _, right = _expand(condition[1:-1], variables).partition(",")
    return keyword != "define" and (left.strip() == right.strip()) == (keyword == "ifeq")


def _expand(text: str, variables: Mapping[str, str]) -> str:
    budget = 200  # variables can refer to each other without end

    def value(found: re.Match[str]) -> str:
        nonlocal budget
        budget -= 1
        name = found[1] or found[2] or found[3] or ""
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        if budget < 0 or not re.fullmatch(r"[\w.@-]+", name):
            return UNKNOWN
        return _REFERENCE.sub(value, variables.get(name, ""))

    return _REFERENCE.sub(value, text)[:20_000]
