"""What `just RECIPE` runs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from vibegit.detect.folder import Folder
from vibegit.detect.scripts import shell
from vibegit.detect.scripts.call import UNKNOWN, Call

_STRING = r"""'[^'\n]*'|"[^"\n]*\""""
_RECIPE = re.compile(rf"(?m)^@?([\w-]+)((?:{_STRING}|[^:'\"\n])*):(?!=)(.*)\n((?:[ \t].*\n|\n)*)")
_VARIABLE = re.compile(r"(?m)^(export +|alias +)?([\w-]+) *:= *(.*)")
_PARAMETER = re.compile(rf"([*+]?)\$?([\w-]+)(?:=({_STRING}|\S+))?")


@dataclass(frozen=True)
class _Recipe:
    parameters: str
    dependencies: str
    body: str


def recipes(folder: Folder) -> list[str]:
    """The default first."""
    return list(folder.once(_recipes))


def follow(root: Folder, call: Call) -> Iterator[Call]:
    here = root.below(call.folder)
    folder = next((place for place in (here, *here.parents) if _text(place)), here)
    known = folder.once(_recipes)
    variables: dict[str, str] = {}
    start = replace(call.inner(), folder=folder.path)
    for prefix, name, expression in _VARIABLE.findall(_text(folder)):
        variables[name] = _evaluate(expression, variables)
        if prefix.startswith("export"):
            start = replace(start, env={**start.env, name: variables[name]})
    done: set[str] = set()

    def run(name: str, arguments: list[str]) -> Iterator[Call]:
        if name in done or name not in known or len(done) > 50:
            return
        done.add(name)
        recipe = known[name]
        for dependency in re.findall(r"\(([\w-]+)[^)]*\)|([\w-]+)", recipe.dependencies.partition("#")[0]):
            yield from run("".join(dependency), [])
        scope = dict(variables)
        for many, parameter, default in _PARAMETER.findall(recipe.parameters):
            given = [arguments.pop(0) for _ in arguments[: None if many else 1]]
            scope[parameter] = " ".join(given) or _evaluate(default or "''", scope)
        body = re.sub(r"\{\{(.*?)\}\}", lambda found: _evaluate(found[1], scope), recipe.body).strip()
        for line in [body] if body.startswith("#!") else body.replace("\\\n", " ").splitlines():
            is_required = start.is_required and not line.lstrip("@ \t").startswith("-")
            yield from shell.calls(line.lstrip("@- \t"), replace(start, is_required=is_required))

    words = list(call.arguments) or list(known)[:1]
    while words:
        yield from run(words.pop(0), words)


def _text(folder: Folder) -> str:
    names = [name for name in folder.names if name.lower() in ("justfile", ".justfile")]
    return folder.text(names[0]).replace("\r\n", "\n") + "\n" if names else ""


def _recipes(folder: Folder) -> dict[str, _Recipe]:
    text = _text(folder)
    found = {name: _Recipe(*parts) for name, *parts in _RECIPE.findall(text)}
    for prefix, alias, name in _VARIABLE.findall(text):
        if prefix.startswith("alias") and name.strip() in found:
            found[alias] = found[name.strip()]
    return found


def _evaluate(expression: str, variables: Mapping[str, str]) -> str:
    expression = expression.strip()
    if found := re.fullmatch(
        rf"({_STRING})\s*(?:#.*)?|env(?:_var_or_default)?\(.*,\s*({_STRING})\)", expression
    ):
        return (found[1] or found[2])[1:-1]
    return variables.get(expression, UNKNOWN)
