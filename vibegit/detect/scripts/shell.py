"""The calls in a shell script, found by reading it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from vibegit.detect.scripts.call import UNKNOWN, Call, Default, Glob

_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`"
_VARIABLE = r"\$\{[^{}]*\}|\$[A-Za-z_]\w*|\$[\d@*?#$]"
_PART = rf"""'[^']*'|"(?>(?:{_SUBSTITUTION}|\\.|[^"\\])*)"|\\.|{_SUBSTITUTION}|{_VARIABLE}|[^\s;&|()<>]"""
_TOKEN = re.compile(rf"#[^\n]*|(\d?[<>]+&?|&>+|&&|\|\||;;|[;&|()\n])|((?:{_PART})+)", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?([^\n]*\n).*?^\s*\1$""", re.DOTALL | re.MULTILINE)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_OPENERS = ("if", "for", "while", "until", "case")
_CLOSERS = ("fi", "done", "esac")
_KEYWORDS = (*_OPENERS, *_CLOSERS, "then", "else", "elif", "do", "!", "{", "}")
_MAX_LENGTH = 20_000


def calls(script: str, start: Call) -> Iterator[Call]:
    """`start` gives the folder and the environment. Scripts that they call are not followed."""
    variables = {"PWD": ".", **start.env}
    outer: list[Call] = []
    depth = 0
    follows_failure = False
    for tokens, after in _statements(script):
        depth = max(0, depth + _take_keywords(tokens, variables))
        exports = tokens[:1] == ["export"]
        tokens = tokens[exports:]
        assigned = {}
        while tokens and (found := _ASSIGNMENT.fullmatch(tokens[0])):
            name, value = found[1], _unquoted(found[2], variables)
            is_default = re.match(rf'"?\$\{{{name}:?-', found[2]) and name not in variables
            assigned[name] = Default(value) if is_default else value
            tokens.pop(0)
        words = [word for token in tokens for word in _words(token, variables)]
        is_conditional = depth > 0 or follows_failure
        if not words and is_conditional:
            variables = dict.fromkeys(assigned, "") | variables
        elif not words:
            variables |= assigned
            start = replace(start, env={**start.env, **assigned}) if exports else start
        elif words[0] in ("cd", "pushd"):
            outer += [start] if words[0] == "pushd" else []
            start = start.moved(words[-1] if len(words) > 1 else "~")
        elif words[0] == "popd" and outer:
            start = outer.pop()
        elif not exports:
            is_required = start.is_required and not is_conditional and after != "||"
            yield replace(start, words=tuple(words), env={**start.env, **assigned}, is_required=is_required)
        if after == "(":
            outer.append(start)
        elif after == ")" and outer:
            start = outer.pop()
        follows_failure = after == "||" and not _is_false(words)


def split(text: str) -> list[str]:
    """The words of one command, for tools that start it without a shell."""
    return [str(word) for tokens, _ in _statements(text) for token in tokens for word in _words(token, {})]


def steps(script: str) -> list[str]:
    """The text between those `&&` that are outside quotes, brackets and conditionals."""
    found = []
    start = depth = 0
    for token in _TOKEN.finditer(script):
        depth += (token[0] in (*_OPENERS, "(", "{")) - (token[0] in (*_CLOSERS, ")", "}"))
        if token[0] == "&&" and depth == 0:
            found.append(script[start : token.start()])
            start = token.end()
    return [step.strip() for step in [*found, script[start:]] if step.strip()]


def _is_false(words: list[str]) -> bool:
    match words:
        case ["[", left, "=", right, "]"]:
            return left != right and UNKNOWN not in left + right
    return False


def _take_keywords(tokens: list[str], variables: dict[str, str]) -> int:
    """Returns the number of conditionals and loops that they open, less those that they close."""
    opened = 0
    while tokens and tokens[0] in _KEYWORDS:
        keyword = tokens.pop(0)
        opened += (keyword in _OPENERS) - (keyword in _CLOSERS)
        if keyword in ("for", "case"):
            variables |= dict.fromkeys(tokens[:1], UNKNOWN)
            tokens.clear()
    return opened


def _statements(script: str) -> Iterator[tuple[list[str], str]]:
    """Each with the operator that ends it. Redirections are dropped."""
    script = script[:_MAX_LENGTH].replace("\0", "").replace("\r\n", "\n").replace("\\\n", " ")
    script = re.sub(r"\|\|\s*exit(?: +(?:[1-9]\d*|\$\?))?(?= *(?:$|[;\n]))", "", script)  # still a failure
    tokens: list[str] = []
    is_redirected = False
    for operator, word in _TOKEN.findall(_HERE_DOCUMENT.sub(r"\2", script) + "\n"):
        if "<" in operator or ">" in operator:
            is_redirected = True
        elif operator:
            yield tokens, operator
            tokens, is_redirected = [], False
        elif word and is_redirected:
            is_redirected = False
        elif word:
            tokens.append(word)


def _words(token: str, variables: Mapping[str, str]) -> list[str]:
    text = _unquoted(token, variables)
    if token in ('"$@"', '"${@}"'):
        return text.split()
    if re.search(r"""['"\\]""", token):
        return [text]
    return [Glob(word) if re.fullmatch(r"[\w./-]*\*[\w./*-]*", word) else word for word in text.split()]


def _unquoted(token: str, variables: Mapping[str, str]) -> str:
    def expanded(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) == 1:
            return part
        if part[0] == "\\":
            return part[1]
        if part[0] == "'":
            return part[1:-1]
        if part[0] == '"':
            return re.sub(rf'\\["$`\\]|{_SUBSTITUTION}|{_VARIABLE}', expanded, part[1:-1])
        return _value(part, variables)

    return re.sub(_PART, expanded, token, flags=re.DOTALL)[:_MAX_LENGTH]


def _value(reference: str, variables: Mapping[str, str]) -> str:
    if reference in ("$(pwd)", "`pwd`"):
        return "."
    found = re.fullmatch(r"\$\{?(\w+|[@*])(?::?-([^$]*?))?\}?", reference)
    if not found:
        return UNKNOWN
    if found[2] is not None:
        return variables.get(found[1]) or found[2].strip("\"'")
    return variables.get(found[1], "" if found[1] in "@*" else UNKNOWN)
