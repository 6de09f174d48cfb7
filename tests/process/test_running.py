import os
import queue

import pytest

from vibegit.errors import Cancelled
from vibegit.process.running import Running

either_way = pytest.mark.parametrize("sandbox", ["on", "off"])


def start(site, shell, line, timeout=60, **options):
    heard = queue.SimpleQueue()
    options |= {"timeout": timeout, "on_stdout": heard.put, "confined": True}
    return Running(
        lambda feed: shell.program(["sh", "-c", line], site.worktree, stdin=feed, **options)
    ), heard


@either_way
def test_a_program_answers_each_line_and_exits_at_the_end_of_its_input(site, sandbox):
    program, heard = start(site, site.shell(sandbox), 'while read x; do echo "got $x"; done; echo >saved')
    for word in (b"one", b"two"):
        program.write(word + b"\n")
        assert heard.get(timeout=60) == b"got " + word + b"\n"
    program.close()
    assert program.ended.result().ok
    assert (site.worktree / "saved").exists()


def test_all_that_was_written_arrives_in_order(site):
    program, heard = start(site, site.shell(), "echo ready; cat >copy")
    heard.get(timeout=60)
    pieces = [os.urandom(size) for size in (1, 300_000, 0, 70_000, 5)]
    for piece in pieces:
        program.write(piece)
    program.close()
    assert (site.worktree / "copy").read_bytes() == b"".join(pieces)


def test_a_program_that_reads_nothing_blocks_nobody_and_is_ended(site):
    program, _ = start(site, site.shell(), "sleep 120")
    program.write(b"x" * 10**6)
    program.close()
    assert program.ended.result().exit_code == 143


def test_the_time_limit_and_a_cancel_end_it(site):
    shell = site.shell()
    late, _ = start(site, shell, "cat", timeout=0.05)
    assert late.ended.result(timeout=60).timed_out
    late.write(b"too late")

    program, heard = start(site, shell, "echo ready; cat")
    heard.get(timeout=60)
    shell.cancel_token.set()
    with pytest.raises(Cancelled):
        program.ended.result(timeout=60)


def test_a_read_only_program_reads_the_worktree_and_cannot_write_it(site):
    program, _ = start(site, site.shell("on"), "cat src/origin.py; echo >new", read_only=True)
    assert "PLACE" in program.ended.result(timeout=60).output
    assert not (site.worktree / "new").exists()
