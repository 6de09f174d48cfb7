"""Reading and writing files, inside the worktree and nowhere else."""

import codecs
import os
import re

import pytest

from tests.support.model_server import use
from vibegit.agents.builtin.tools.paths import WorktreeFiles

KEY = "made-up-key-8f3a1c9e77"


def test_a_long_file_can_be_read_to_its_end_in_parts(rig):
    lines = [f"line {number} " + "x" * 60 for number in range(1, 1501)]
    rig.put("long", "\n".join(lines))

    def script(request):
        more = re.search(r"offset=(\d+)", request.last if request.results else "offset=1")
        return use("read", path="long", offset=int(more[1])) if more else "Done."

    rig.serve(script).ask()
    parts = rig.requests[-1].results
    assert len(parts) > 1
    assert re.findall(r"^\d+\t(.*)", "\n".join(parts), re.MULTILINE) == lines


@pytest.mark.parametrize(
    ("content", "arguments", "shown"),
    [
        ("a\nb\nc\n", {"offset": "2", "limit": 1}, "2\tb\n[Lines 2 to 2 of 3. Go on with offset=3.]"),
        ("a\r\n", {"offset": None}, "1\ta"),
        ("a\n", {"offset": 9}, "The file has 1 line."),
        ("", {}, "The file is empty."),
        (b"\x89PNG\0", {}, "file is a binary file."),
        (b"caf\xe9", {}, "1\tcafé\n[The file is not UTF-8."),
        (
            "a",
            {"lines": 3},
            "Wrong arguments: lines: Extra inputs are not permitted. read takes: path, offset,",
        ),
    ],
)
def test_reading_says_what_there_is(rig, content, arguments, shown):
    rig.put("file", content)
    assert rig.tool("read", path="file", **arguments).startswith(shown)


def test_a_huge_line_is_cut(rig):
    rig.put("bundle.js", "start" + "x" * 1_000_000 + "end\nnext")
    assert re.fullmatch(
        r"1\tstartx{,1000} \[… cut .*x{,1000}end\n2\tnext", rig.tool("read", path="bundle.js")
    )


def test_a_huge_file_is_refused(rig):
    os.truncate(rig.put("dump", ""), 2**31)
    assert "too many" in rig.tool("read", path="dump")


def test_a_folder_is_listed_without_gits_data(rig):
    for name in ("src/parser.py", "README.md", ".git"):
        rig.put(name, "")
    assert rig.tool("read", path=".") == "README.md\nsrc/"


def test_a_misspelt_name_gets_a_suggestion(rig):
    rig.put("src/parser.py", "")
    assert rig.tool("read", path="src/parse.py").endswith("does not exist. Did you mean src/parser.py?")


def test_a_named_pipe_does_not_block(rig):
    os.mkfifo(rig.worktree / "pipe")
    assert "not a regular file" in rig.tool("read", path="pipe")
    assert rig.tool("search", pattern="x") == "No matches."


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"a\r\nb\r\n", "a\nc\nd\n", b"a\r\nc\r\nd\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nC\n", b"a\r\nb\nC\r\n"),
        (codecs.BOM_UTF8 + b"a\n", "b\n", codecs.BOM_UTF8 + b"b\n"),
        (codecs.BOM_UTF8 + b"a\n", "\ufeffb\n", codecs.BOM_UTF8 + b"b\n"),
        (b"caf\xe9\n", "café!\n", b"caf\xe9!\n"),
        (b"a\n", "a\r\n", b"a\r\n"),
        (b"a\r\n", "b\r\n", b"b\r\n"),
        (b"\0", "é", "é".encode()),
    ],
)
def test_writing_over_a_file_keeps_its_form_and_mode(rig, before, content, after):
    path = rig.put("file", before)
    path.chmod(0o755)
    rig.tool("write", path="file", content=content)
    assert path.read_bytes() == after
    assert path.stat().st_mode & 0o777 == 0o755
    assert list(rig.worktree.iterdir()) == [path]


@pytest.mark.parametrize("path", [".", "folder", "folder/file/below", "x" * 300, "a\0b", "loop"])
def test_an_impossible_write_is_an_error_for_the_model(rig, path):
    rig.put("folder/file", "kept")
    (rig.worktree / "loop").symlink_to("loop")
    rig.tool("write", path=path, content="new")
    assert rig.requests[-1].body["messages"][-1]["content"][0]["is_error"]
    assert sorted(entry.name for entry in rig.worktree.rglob("*")) == ["file", "folder", "loop"]


@pytest.mark.parametrize(
    "path",
    [
        "../outside/secret",
        "{outside}/secret",
        "out/secret",
        "link",
        "dangling",
        "out/new/file",
        "out/../outside/secret",
    ],
)
def test_no_file_tool_leaves_the_worktree(rig, path):
    outside = rig.put("../outside/secret", "private").parent.resolve()
    for name, target in (("out", outside), ("link", outside / "secret"), ("dangling", outside / "new")):
        (rig.worktree / name).symlink_to(target)
    results = attempt_everything(rig, path.format(outside=outside))
    assert all("outside the project" in result for result in results)
    assert rig.tool("search", pattern="private") == "No matches."
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"secret": "private"}


@pytest.mark.parametrize("path", [".git", ".GIT/config", "sub/.git/config", "sub/../.git", "alias"])
def test_no_file_tool_touches_git_s_data(rig, path):
    files = [rig.put(".git", "private"), rig.put("sub/.git/config", "private")]
    (rig.worktree / "alias").symlink_to(".git")
    assert all("off limits" in result for result in attempt_everything(rig, path))
    assert rig.tool("search", pattern="private") == "No matches."
    assert [file.read_text() for file in files] == ["private", "private"]


def attempt_everything(rig, path):
    calls = [
        use("read", path=path),
        use("search", pattern=".", path=path),
        use("edit", path=path, old_string="private", new_string="changed"),
        use("write", path=path, content="changed"),
    ]
    rig.serve(calls, "Done.").ask()
    return rig.requests[-1].results


def test_a_link_planted_after_the_check_is_not_followed(rig):
    secret = rig.put("../outside/file", "private")
    files = WorktreeFiles(rig.worktree)
    path = files.locate("folder/file")
    (rig.worktree / "folder").symlink_to(secret.parent)
    with pytest.raises(OSError):
        files.write(path, b"changed")
    assert secret.read_text() == "private"


def test_links_and_absolute_paths_that_stay_inside_work(rig):
    target = rig.put("real", "old")
    (rig.worktree / "link").symlink_to("real")
    rig.tool("write", path=str(rig.worktree / "link"), content="new")
    assert target.read_text() == "new"
    assert (rig.worktree / "link").is_symlink()


def test_a_hard_link_into_a_package_cache_is_not_written_through(rig):
    cached = rig.put("../cache-entry", "shared")
    (rig.worktree / "module.js").hardlink_to(cached)
    rig.tool("edit", path="module.js", old_string="shared", new_string="mine")
    assert cached.read_text() == "shared"
    assert (rig.worktree / "module.js").read_text() == "mine"


def test_a_secret_reaches_neither_the_model_nor_the_transcript(rig, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    rig.put("settings", f"token = {KEY}\n" + "".join(f"{'x' * at}{KEY}{'y' * 3000}\n" for at in (120, 970)))
    calls = [
        use("read", path="settings"),
        use("search", pattern="made-up"),
        use("shell", command="cat settings"),
    ]
    rig.serve(calls, "Done.").ask()
    assert all("token = [redacted]" in result for result in rig.requests[-1].results)
    assert KEY[:9] not in str(rig.requests[-1].results) + rig.log.read_text()


def test_no_line_of_a_private_key_can_be_picked_out(rig):
    body = ["MIIE" + letter * 60 for letter in "abc"]
    begin, end = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
    rig.put("key.pem", "\n".join([begin, *body, end, "after"]))
    assert rig.tool("read", path="key.pem", offset=4) == "4\t[redacted]\n5\t[redacted]\n6\tafter"
    found = rig.tool("search", pattern="bbb", context=1)
    assert found == "key.pem\n2-[redacted]\n3:[redacted]\n4-[redacted]"
    assert "MIIE" not in rig.tool("edit", path="key.pem", old_string="after", new_string="later")


def test_the_mark_for_a_secret_is_not_written_in_its_place(rig, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    path = rig.put("settings", f"token = {KEY}\n")
    assert "Use edit" in rig.tool("write", path="settings", content="renamed = [redacted]\ndebug = 1\n")
    assert KEY in path.read_text()
