"""Turning a work item's HTML into Markdown that holds only what a reader sees."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import quote

from vibegit.text import fenced

_MAX_DEPTH = 200
_VOID = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
_CODE = ("pre", "code", "kbd", "samp", "tt")
_BLOCKS = ("p", "div", "ul", "ol", "table", "hr", "section", "article", "summary", "dt", "dd")
_NEVER_SHOWN = ("script", "style", "head", "title", "template", "noscript", "iframe", "object", "svg")
_HIDING = {
    "display": "none",
    "visibility": "hidden|collapse",
    "opacity": r"0?(\.0\d*)?%?",
    "font-size": r"[0-2](\.\d+)?p[xt]|0?(\.[01]\d*)?(r?em)?|1?\d%",
    "color": r"transparent|rgba\(.*,0?(\.0\d*)?\)",
    "text-indent": r"-\d{3}.*",
    "left": r"-\d{3}.*",
    "top": r"-\d{3}.*",
    "height": "0[a-z]*",
    "max-height": "0[a-z]*",
}
_WHITE = re.compile(r"white|#fff|#ffffff|rgba?\(255,255,255(,1)?\)")


@dataclass
class _Element:
    tag: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    hidden: bool = False
    in_code: bool = False
    background: str = "white"
    parts: list[str] = field(default_factory=list)


class _Converter(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [_Element()]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        # Of two attributes with one name, a browser takes the first.
        attributes = {name: value or "" for name, value in reversed(attrs)}
        parent, style = self.open[-1], _style(attributes)
        background = style.get("background-color") or style.get("background") or parent.background
        element = _Element(tag, attributes, background=background)
        element.in_code = parent.in_code or parent.tag in _CODE
        element.hidden = len(self.open) > _MAX_DEPTH or _hides(element, style)
        self.open.append(element)
        if tag in _VOID:
            self.end_last()

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """To a browser, `<div/>` is still open."""
        self.handle_starttag(tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        if any(element.tag == tag for element in self.open[-_MAX_DEPTH:]):
            while self.end_last() != tag:
                pass

    def handle_data(self, data: str) -> None:
        element = self.open[-1]
        text = data if element.in_code or element.tag in _CODE else _escaped(data)
        element.parts.append(text.replace("\xa0", " "))

    def end_last(self) -> str:
        element = self.open.pop()
        if not element.hidden:
            self.open[-1].parts.append(_markdown(element, "".join(element.parts)))
        return element.tag


def from_html(markup: str) -> str:
    reader = _Converter()
    # To a browser `<![` starts a comment, where the parser may raise. The last `-->` ends an open one.
    reader.feed(markup.replace("<![", "<!_") + "<!-- -->")
    while len(reader.open) > 1:
        reader.end_last()
    return _tidy("".join(reader.open[0].parts))


def _markdown(element: _Element, text: str) -> str:
    tag = element.tag
    if tag == "br":
        return "\n"
    if element.in_code:
        return f"{text}\n" if tag in _BLOCKS else text
    return _block(tag, text) or _span(element, text)


def _block(tag: str, text: str) -> str | None:
    match tag:
        case "pre":
            return "\n\n" + fenced(text.strip("\n")) + "\n\n"
        case "blockquote" | "q" | "details":
            return "\n\n> " + _tidy(text).replace("\n", "\n> ") + "\n\n"
        case "li":
            return "\n- " + re.sub(r"\n(?=.)", "\n  ", _tidy(text))
        case "tr":
            return "\n| " + " ".join(text.split())
        case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            return f"\n\n{'#' * int(tag[1])} {text.strip()}\n\n"
    return f"\n\n{text.strip()}\n\n" if tag in _BLOCKS else None


def _span(element: _Element, text: str) -> str:
    address = element.attributes.get("src" if element.tag == "img" else "href", "")
    address = quote(address, safe=":/?=&%#+,;@~", errors="replace") if address.startswith("http") else ""
    match element.tag:
        case "img" if address:
            return f"![]({address})"
        case "a" if address and text.strip() not in ("", address):
            return f"[{text.strip()}]({address})"
        case "td" | "th":
            return f"{text} | "
        case "s" | "strike" | "del":
            return f"~~{text}~~"
        case tag if tag in _CODE and text.strip():
            return "`" + " ".join(text.replace("`", "'").split()) + "`"
    return text


def _escaped(text: str) -> str:
    """Escapes only what Markdown would hide. Commands and names stay as they were typed."""
    return re.sub(r"\\(?=[\\<!:])|<|!(?=\[)|(?<=\]):", r"\\\g<0>", re.sub(r"[ \t\r\n]+", " ", text))


def _tidy(text: str) -> str:
    return re.sub(r"\n(?: *\n){2,}", "\n\n", text).strip()


def _hides(element: _Element, style: dict[str, str]) -> bool:
    return (
        element.tag in _NEVER_SHOWN
        or "hidden" in element.attributes
        or any(re.fullmatch(value, style[name]) for name, value in _HIDING.items() if name in style)
        or _WHITE.sub("white", style.get("color", "")) == _WHITE.sub("white", element.background)
    )


def _style(attributes: dict[str, str]) -> dict[str, str]:
    written = f"color:{attributes.get('color', '')};{attributes.get('style', '')}".lower()
    pairs = (rule.partition(":") for rule in re.sub(r"/\*.*?\*/|\s|!important", "", written).split(";"))
    return {name: value for name, _, value in pairs if value}
