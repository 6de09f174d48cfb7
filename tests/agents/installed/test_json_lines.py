"""Cutting output into lines, and following a growing file."""

import os

from hypothesis import given
from hypothesis import strategies as st

from vibegit.agents.installed.json_lines import LONGEST, Lines, Tail


@given(st.lists(st.text("aé🙂{}", min_size=1)), st.integers(1, 9))
def test_lines_are_the_same_however_the_bytes_arrive(expected, size):
    data, seen = "\n".join(expected).encode(), []
    lines = Lines(seen.append)

    for start in range(0, len(data), size):
        lines.feed(data[start : start + size])
    lines.end_line()

    assert seen == expected


def test_reading_goes_on_after_a_line_that_is_too_long():
    seen = []

    Lines(seen.append, lambda: seen.append(None)).feed(b"a\n" + b"x" * (LONGEST + 1) + b"\nb\n")

    assert seen == ["a", None, "b"]


def test_a_tail_waits_for_its_file_and_for_the_end_of_a_line(tmp_path):
    seen = []
    tail = Tail(tmp_path, "*.jsonl", seen.append)

    tail.catch_up()
    for text in ("one\ntw", "one\ntwo\nthr"):
        (tmp_path / "a.jsonl").write_text(text)
        tail.catch_up()

    assert seen == ["one", "two"]


def test_a_tail_follows_no_link_and_waits_on_no_pipe(tmp_path):
    (tmp_path / "private").write_text("not for the agent\n")
    (tmp_path / "a.link").symlink_to("private")
    os.mkfifo(tmp_path / "a.pipe")
    seen = []

    Tail(tmp_path, "*.link", seen.append).catch_up()
    Tail(tmp_path, "*.pipe", seen.append).catch_up()

    assert seen == []
