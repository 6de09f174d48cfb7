from hypothesis import given
from hypothesis import strategies as st

from vibegit.forges.body import fit, mark_of, marked
from vibegit.forges.markdown import blocks

PIECES = ["\n", "\n\n", "```\n", "`" * 90 + "\n", "~~~\n", "> ", "- ", "word " * 9, "x" * 200, "🙂"]


def test_a_mark_survives_whatever_it_holds():
    assert mark_of(marked("gate/plan --> é\n", "body")) == "gate/plan --> é\n"


def test_a_marker_counts_only_as_the_first_line():
    assert mark_of("> " + marked("status", "")) is None
    assert mark_of("Text\n" + marked("status", "")) is None


def test_a_body_that_fits_loses_only_what_cannot_be_sent():
    assert fit("```\nopen\0\ud800", 9) == "```\nopen?"


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.integers(200, 600))
def test_a_cut_body_fits_and_keeps_its_marker_and_a_readable_link(text, limit):
    body = fit(marked("spec", text + "x" * 600), limit, "https://example.com/spec")
    assert len(body) <= limit
    assert mark_of(body) == "spec"
    last = blocks(body)[-2]
    assert last.level == 1
    assert last.content.endswith("[Read all of it](https://example.com/spec).")


def test_the_note_is_not_left_inside_a_collapsed_block():
    body = fit("<details><summary>Log</summary>\n\n```\n" + "line\n" * 100, 200)
    assert body.endswith("line\n```\n\n</details>\n\n*Cut from 536 characters.*")
