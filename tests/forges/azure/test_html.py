import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibegit.forges.azure.html import from_html
from vibegit.forges.commands import commands
from vibegit.forges.hidden_text import visible


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<div>One&nbsp;<b>two</b></div><div><br></div><div>a<br>b</div>", "One two\n\na\nb"),
        ("<h2>Steps</h2><ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>", "## Steps\n\n- a\n\n  - b\n- c"),
        ("<pre><code><div>if a &lt; b:</div><div>  go()</div></code></pre>", "```\nif a < b:\n  go()\n```"),
        ("Use <code>List&lt;T&gt;</code> or Set&lt;T&gt;", "Use `List<T>` or Set\\<T>"),
        ('<a href="https://example.invalid/a b">this</a>', "[this](https://example.invalid/a%20b)"),
        ('<img alt="x" src="https://example.invalid/a.png">', "![](https://example.invalid/a.png)"),
        ("<table><tr><td>a</td><td>b</td></tr><tr><td>c</td></tr></table>", "| a | b |\n| c |"),
        ('<p style="background:#000"><span style="color:#fff">light</span></p>', "light"),
        ("R&D in C:\\temp &amp", "R&D in C:\\temp &"),
    ],
)
def test_what_a_reader_sees_is_kept(markup, markdown):
    assert from_html(markup) == markdown


@pytest.mark.parametrize(
    "markup",
    [
        "<!-- secret -->",
        "<!-- secret",
        "<![secret]>",
        "<script>secret",
        "<span hidden><b>secret</b></span>",
        '<div style="DISPLAY: /**/ none !important"/>secret',
        '<p style="display:none" style="">secret',
        '<span style="font-size:0">secret</span>',
        '<font color="white">secret</font>',
        '<p style="background:rgb(1, 2, 3)"><i style="color:rgb(1,2,3)">secret</i></p>',
        '<img alt="secret" title="secret">',
        "<b>" * 5_000 + "secret",
    ],
    ids=lambda markup: markup[:30],
)
def test_what_no_reader_sees_is_dropped(markup):
    assert from_html(f"<div>Shown</div>{markup}") == "Shown"


def test_text_that_looks_like_markup_is_not_hidden_later():
    assert "keep" in visible(from_html("a \\&lt;!-- keep --&gt;"))


def test_a_command_counts_unless_it_is_quoted():
    quoted = "<blockquote>/vibe cancel</blockquote><pre>/vibe cancel</pre><code>/vibe cancel</code>"
    (command,) = commands(from_html(f"{quoted}<div>/vibe&nbsp;reject too_long</div>"))
    assert command.word == "reject"
    assert command.argument == "too_long"


PIECES = [
    "<div>",
    "</div>",
    "<pre>",
    "</pre>",
    "<li>",
    "</>",
    "<",
    "<![",
    "&#",
    "<a href=",
    '"',
    "x",
    "<br/>",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_markup_is_read_and_what_came_before_it_stays(markup):
    assert from_html(f"<p>Shown</p>{markup}").startswith("Shown")
