"""Diffs show what changed, whatever attributes and settings say."""

import random

import pytest

from vibegit.git import diffs
from vibegit.git.repository import Repository

IMAGE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(1).randbytes(400)


def changed(repo, files):
    """The arguments for a diff of one new commit."""
    old = repo.git("rev-parse", "HEAD")
    repo.write(files)
    repo.git("--literal-pathspecs", "add", "--", *files)
    repo.git("commit", "--quiet", "--message", "Change")
    return Repository(repo.path), old, repo.git("rev-parse", "HEAD")


@pytest.mark.parametrize("attribute", ["-diff", "binary", "diff=opaque"])
@pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes", "global", "attributesFile"])
def test_no_attribute_hides_a_change(scratch, home, attribute, place):
    repo = scratch.repo({"app.py": "old\n"})
    repo.git("config", "--global", "diff.opaque.binary", "true")
    if place == "attributesFile":
        repo.git("config", "core.attributesFile", home / "own")
    path = {"global": home / ".config/git/attributes", "attributesFile": home / "own"}.get(place, place)
    repo.write({path: f"*.py {attribute}\n"})

    change = changed(repo, {"app.py": "new\n"})

    assert "Binary files" in repo.git("diff", "HEAD~")
    assert "-old\n+new\n" in diffs.patch(*change)
    assert "-old\n+new\n" in diffs.patch(*change, binary=True)
    assert "app.py | 2 +-" in diffs.stat(*change)


@pytest.mark.parametrize("setting", [("core.bigFileThreshold", "1"), ("diff.default.binary", "true")])
def test_no_setting_hides_a_change(scratch, setting):
    repo = scratch.repo({"app.py": "old\n"})
    repo.git("config", "--global", *setting)

    assert "+new" in diffs.patch(*changed(repo, {"app.py": "new\n"}))


@pytest.mark.parametrize("name", ["run.sh", 'a b/[x]*"é\\.sh'])
@pytest.mark.parametrize("padding", [1, 5000])
def test_a_nul_does_not_hide_source_code(scratch, name, padding):
    change = changed(scratch.repo(), {name: "# " + "\0" * padding + "\nrm -r data\n"})

    assert "+rm -r data\n" in diffs.patch(*change)
    assert "2 insertions" in diffs.stat(*change)


def test_a_script_that_replaces_a_binary_is_shown(scratch):
    assert "+echo hello\n" in diffs.patch(*changed(scratch.repo({"tool": IMAGE}), {"tool": "echo hello\n"}))


def test_a_true_binary_stays_binary_whatever_its_attributes(scratch):
    change = changed(scratch.repo({".gitattributes": "* diff\n"}), {"logo.png": IMAGE})

    assert "Binary files /dev/null and b/logo.png differ" in diffs.patch(*change)


def test_a_patch_to_apply_keeps_every_byte(scratch):
    repo = scratch.repo()
    change = changed(repo, {"latin.txt": b"caf\xe9\n", "logo.png": IMAGE, "dos.txt": b"a\r\n"})
    repo.write({"saved.patch": diffs.patch(*change, binary=True)})
    repo.git("reset", "--quiet", "--hard", "HEAD~")

    repo.git("apply", "--index", "saved.patch")

    assert repo.git("write-tree") == repo.git("rev-parse", f"{change[2]}^{{tree}}")


def test_a_partial_clone_fetches_what_the_diff_needs(scratch):
    repo = scratch.shared({"app.py": "old\n"})
    repo.commit({"app.py": "new\n"})
    repo.git("push", "--quiet", "origin", "trunk")
    scratch.origin.git("config", "uploadpack.allowFilter", "true")
    clone = scratch.clone("partial", "--filter=blob:none")

    patch = diffs.patch(Repository(clone.path), *clone.git("rev-parse", "HEAD~", "HEAD").split())

    assert "-old\n+new\n" in patch


def test_the_reviewer_and_the_user_see_a_file_that_the_base_calls_binary(scratch, agent):
    agent.script(hello={"write": {"app.py": "# \0\nprint('hidden')\n"}})
    repo = scratch.repo({".gitattributes": "*.py binary\n"})

    repo.run()

    assert "+# \\0\n+print('hidden')" in agent.prompts("reviewer")[0]
    assert "+print('hidden')" in repo.vibe("diff", "t").out
