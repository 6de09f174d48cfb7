"""What nox runs, from the syntax of `noxfile.py`. A session's `install` is given as a `pip install`."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from vibegit.detect.folder import Folder, Value
from vibegit.detect.scripts.call import UNKNOWN, Call

_Names = dict[str, list[str]]


def sessions(folder: Folder) -> list[str]:
    return list(_sessions(folder.python("noxfile.py")))


def follow(root: Folder, call: Call) -> Iterator[Call]:
    module = root.below(call.folder).python("noxfile.py")
    known = _sessions(module)
    names: _Names = {"session.posargs": [], "s.posargs": []}
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    list(_calls(module.body, names, {}, call))  # for the constants
    asked: list[str] = []
    for index, word in enumerate(call.arguments):
        if word in ("-s", "-e", "--session", "--sessions", "-rs", "-Rs"):
            asked += takewhile(lambda each: not each.startswith("-"), call.arguments[index + 1 :])
        elif word.startswith(("--session=", "--sessions=")):
            asked.append(word.partition("=")[2])
    defaults = [name for name, node in known.items() if _option(node, "default") is not False]
    for wanted in asked or names.get("nox.options.sessions") or defaults:
        name = wanted.partition("(")[0]
        name = name if name in known else name.rpartition("-")[0]  # as in `tests-3.12`
        if name in known:
            start = replace(call.inner(), environment=f"nox {name}")
            yield from _calls(known[name].body, dict(names), dict(functions), start)


def _sessions(module: ast.Module) -> dict[str, ast.FunctionDef]:
    return {
        str(_option(node, "name") or node.name): node
        for node in module.body
        if isinstance(node, ast.FunctionDef)
        and any(_dotted(getattr(mark, "func", mark)).endswith("session") for mark in node.decorator_list)
    }


def _option(function: ast.FunctionDef, name: str) -> object:
    keywords = (keyword for mark in function.decorator_list for keyword in getattr(mark, "keywords", ()))
    return next((getattr(keyword.value, "value", None) for keyword in keywords if keyword.arg == name), None)


def _calls(
    body: list[ast.stmt], names: _Names, functions: dict[str, ast.FunctionDef], start: Call
) -> Iterator[Call]:
    for statement in body:
        match statement:
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                names[_dotted(target)] = _strings(value, names)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name)) as call) if name in functions:
                helper = functions.pop(name)  # so that recursion ends
                given = {
                    each.arg: _strings(value, names)
                    for each, value in zip(helper.args.args, call.args, strict=False)
                }
                given |= {each.arg: _strings(each.value, names) for each in call.keywords if each.arg}
                yield from _calls(helper.body, names | given, functions, start)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method, value=owner)) as call):
                words = [word for argument in call.args for word in _strings(argument, names)]
                if method == "install":
                    yield start.running("pip", "install", *words)
                elif method in ("run", "run_install", "run_always"):
                    yield replace(start, words=tuple(words), env={**start.env, **_env(call, names)})
                elif method in ("chdir", "cd") and words:
                    start = start.moved(words[0])
                elif method in ("append", "extend") and _dotted(owner) in names:
                    names[_dotted(owner)] = [*names[_dotted(owner)], *words]
            case _:
                certain, possible = _blocks(statement)
                yield from _calls(certain, names, functions, start) if certain else ()
                yield from (
                    _calls(possible, dict(names), functions, replace(start, is_required=False))
                    if possible
                    else ()
                )


def _blocks(statement: ast.stmt) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The statements inside it that run when nox is given no arguments, and those that may."""
    match statement:
        case ast.If(test=test) if _dotted(test).endswith("posargs"):
            return statement.orelse, []
        case ast.If(test=ast.UnaryOp(operand=test)) if _dotted(test).endswith("posargs"):
            return statement.body, []
        case ast.If() | ast.For():
            return [], [*statement.body, *statement.orelse]
        case ast.With(items=items):
            return [*(ast.Expr(item.context_expr) for item in items), *statement.body], []
        case ast.Try():
            return statement.body, []
    return [], []


def _env(call: ast.Call, names: _Names) -> dict[str, str]:
    tables = (each.value for each in call.keywords if each.arg == "env" and isinstance(each.value, ast.Dict))
    pairs = (pair for table in tables for pair in zip(table.keys, table.values, strict=True))
    return {"".join(_strings(key, names)): "".join(_strings(value, names)) for key, value in pairs if key}


def _strings(node: ast.expr, names: _Names, depth: int = 0) -> list[str]:
    def of(*parts: ast.expr) -> list[str]:
        return (
            [text for part in parts for text in _strings(part, names, depth + 1)][:200]
            if depth < 20
            else [UNKNOWN]
        )

    match node:
        case ast.Constant(value=str(text)):
            return [Value(text).text]
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return of(*parts)
        case ast.Starred(value=inner) | ast.FormattedValue(value=inner):
            return of(inner)
        case ast.JoinedStr(values=parts):
            return ["".join(of(*parts))[:1000]]
        case ast.BoolOp(op=ast.Or(), values=parts):
            return next(filter(None, map(of, parts)), [])
        case ast.IfExp(test=test, orelse=otherwise) if _dotted(test).endswith("posargs"):
            return of(otherwise)
        case ast.Call(func=function, args=[_, *groups]) if _dotted(function).endswith("dependency_groups"):
            return [word for group in of(*groups) for word in ("--group", group)]
    return names.get(_dotted(node), [UNKNOWN])


def _dotted(node: ast.AST) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([getattr(node, "id", "?"), *reversed(parts)])
