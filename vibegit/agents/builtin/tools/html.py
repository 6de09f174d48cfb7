"""Turns a web page into Markdown for a model to read."""

import warnings
from contextlib import suppress

import httpx
from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning
from markdownify import MarkdownConverter

from vibegit.agents.builtin.tools.paths import ToolError

_NOT_CONTENT = ("script", "style", "template", "svg", "nav")

warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # such as XML that is served as HTML


def as_markdown(page: bytes, encoding: str | None, url: httpx.URL) -> str:
    """Its main part, where it marks one. Links are made absolute, so that they can be fetched."""
    try:
        soup = BeautifulSoup(page, "html.parser", from_encoding=encoding)
    except ParserRejectedMarkup as error:
        raise ToolError("The page's HTML cannot be read.") from error
    content = soup.find("main") or soup.find(role="main") or soup
    for element in content.find_all(_NOT_CONTENT):
        element.extract()
    for image in content.find_all("img"):
        image.replace_with(str(image.get("alt", "")))
    for link in content.find_all("a", href=True):
        target = str(link.attrs.pop("href"))
        if not target.startswith("#"):
            with suppress(httpx.InvalidURL, ValueError):
                link["href"] = str(url.join(target))
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        return converter.convert_soup(content)
    except (RecursionError, ValueError):  # tags that are never closed, or a table cell of impossible width
        return content.get_text("\n", strip=True)
