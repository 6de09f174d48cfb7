"""What a task's text says, without the comments and headings of the template that it was written in."""

import re
from collections.abc import Iterator

from vibegit.text import printable

# A code span keeps a comment that it quotes. An unclosed comment counts only at the start of a line.
_COMMENT = re.compile(r"(`[^`\n]*+`)|<!--(?:(?!<!--).)*?-->|^ {0,3}<!--.*", re.DOTALL | re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---(?:\n|\Z)", re.DOTALL)
_FENCE = re.compile(r"(`{3,}+)[^`]*+$|(~{3,})")
_HEADING = re.compile(r"(#{1,6})(?:\s++|$)(.*)|(\*\*|__)([^*_]++)\3:?$")
_ITEM = re.compile(r"(?:[-*+]|\d{1,3}[.)])\s++")
_CHECKBOX = re.compile(r"[-*+] \[[ xX]\]\s*+")
_NO_PROSE = re.compile(
    r"[\W_]*+$|_No response_$|\[[^\]]*+\]: |!\[[^\]]*+\]\([^)]*+\)$|\[![A-Z]++\]$"
    r"|</?(?:details|summary|img|br|p|div|h\d)\b.*>$"
)
_LABEL = re.compile(
    r"(?:(?:the|a|an|bug|issue|feature|problem|task|short|brief|detailed|expected|actual|current|proposed) ){0,4}"
    r"(?:report|request|description|summary|overview|details|context|background|motivation|goal|behaviou?r"
    r"|solution|proposal|statement|title|todo|what|why|)"
    r"|describe (?:the|your) .*|what (?:happened|is|did|do|would)\b.*|is your feature request .*"
    r"|(?:steps |how )?to reproduce.*"
)
_ASIDE = re.compile(
    r"(?:[\w.]++ ){0,2}(?:versions?|environment|platform|os|checklist|prerequisites|code of conduct)"
    r"|(?:operating )?system(?: info\w*+)?|is there an existing .*|before .* (?:submit|fil|open).*"
)
_GREETING = re.compile(r"(?i)(?:hi|hello|hey)(?: (?:there|all|team|everyone|folks))?\W*+")
_SENTENCE_END = re.compile(r"`[^`]*+`|\"[^\"]*+\"|(?P<end>[.!?][\"')]?(?= [^a-z])|[。！？])")  # noqa: RUF001
_ABBREVIATION = re.compile(r"(?i)(?:\b(?:e\.g|i\.e|vs|cf|incl|approx|mrs?|ms|dr)|\.|\s)\.$")
_UNFINISHED = re.compile(r"(?:,|\b(?:a|an|the|of|to|in|on|by|for|from|with|and|or|that|when|if|is|are))$")


def without_comments(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return _FRONT_MATTER.sub("", _COMMENT.sub(lambda found: found[1] or "", text).strip())


def first_sentence(text: str) -> str:
    """Whole, on one line. A text that has no prose gives its first other line, and only comments give none."""
    lines = without_comments(text).split("\n")
    others = (line.lstrip("#>`~ ") for line in lines)
    wordy = (_CHECKBOX.sub("", line) for line in others if re.search(r"\w", line))
    paragraph = next(paragraphs(text), None) or next(wordy, "")
    return printable(next(sentences(" ".join(paragraph.split())), ""))


def sentences(paragraph: str) -> Iterator[str]:
    start = 0
    for found in _SENTENCE_END.finditer(paragraph):
        end = found.end()
        if found["end"] and not _ABBREVIATION.search(paragraph, max(end - 8, 0), end):
            yield paragraph[start:end].strip()
            start = end
    if rest := paragraph[start:].strip():
        yield rest


def paragraphs(text: str) -> Iterator[str]:
    """The prose, with wrapped lines joined. A title, a list's item or a line that stands alone is a paragraph."""
    wrapped: list[str] = []
    for line in _prose_lines(without_comments(text)):
        if wrapped and not _continues(wrapped[-1], line):
            yield " ".join(wrapped)
            wrapped = []
        if item := _ITEM.match(line):
            line = line[item.end() :]
        if line:
            wrapped.append(line)
    if wrapped:
        yield " ".join(wrapped)


def _continues(before: str, line: str) -> bool:
    if not line or _ITEM.match(line):
        return False
    is_full = len(before) >= 60 and not line[0].isupper()
    return line[0].islower() or is_full or bool(_UNFINISHED.search(before[-8:]))


def _prose_lines(text: str) -> Iterator[str]:
    """Whatever is no prose becomes an empty line."""
    lines = list(_outside_code(text))
    levels = [heading[1] or heading[3] for line in lines if (heading := _HEADING.match(line))]
    is_aside, is_first = False, True
    for line in lines:
        heading = _HEADING.match(line)
        words = (heading[2] or heading[4] or "").strip("#*_ ") if heading else line
        name = " ".join(re.findall(r"[\w.]+", words.casefold())).rstrip(".")
        if heading:
            is_aside = bool(_ASIDE.fullmatch(name))
            # A template has several headings of one level, and a document has one title.
            is_title = is_first and levels.count(heading[1] or heading[3]) == 1
            if is_title and not is_aside and not _LABEL.fullmatch(name) and not words.endswith(":"):
                yield words
            yield ""
        elif is_aside or _CHECKBOX.match(line) or _NO_PROSE.match(line) or _GREETING.fullmatch(line):
            yield ""
        else:
            yield "" if _LABEL.fullmatch(name) and line.endswith(":") else line
        is_first = is_first and not line


def _outside_code(text: str) -> Iterator[str]:
    fence = ""
    for line in text.split("\n"):
        line = line.lstrip("> \t").rstrip()
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1] or opening[2]
            yield ""
        else:
            yield line
