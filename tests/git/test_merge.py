"""Merges of trees in real repositories: what is clean, what conflicts, and what a resolver is given."""

import os
import subprocess

import pytest

from tests.git import compare_merges
from vibegit.git.merge import merge_trees, with_markers
from vibegit.git.repository import Repository

TEXT = "".join(f"line {number}\n" for number in range(20))
LATIN = os.fsdecode(b"d\xff/caf\xe9.txt")
EDIT_START = "{ echo first; cat a; } > tmp && mv tmp a"
EDIT_END = "echo last >> a"


class Fork:
    """Two branches from one commit, each made by a shell command."""

    def __init__(self, scratch, files, ours, theirs):
        self.checkout = scratch.repo(files)
        self.trees = [self.checkout.git("rev-parse", "HEAD^{tree}")]
        for name, command in (("ours", ours), ("theirs", theirs)):
            self.checkout.git("switch", "--quiet", "--create", name, "trunk")
            subprocess.run(command, shell=True, cwd=self.checkout.path, check=True)
            self.checkout.git("add", "--all")
            self.checkout.git("commit", "--quiet", "--message", name)
            self.trees.append(self.checkout.git("rev-parse", "HEAD^{tree}"))

    def merge(self, *, trust=True, at=None):
        """The checkout is left on their branch, which must have no say."""
        self.repo = Repository(at or self.checkout.path)
        self.merged = merge_trees(self.repo, *self.trees, trusted=self.trees[1] if trust else None)
        return self.merged.conflicts

    def read(self, path):
        return self.repo.objects.read(self.merged.tree, path)


def appending(scratch, attributes, files=None, theirs="true"):
    files = {"a": "old\n", ".gitattributes": attributes, **(files or {})}
    return Fork(scratch, files, "echo ours >> a", f"echo theirs >> a; {theirs}")


@pytest.mark.parametrize("seeds", [range(200), pytest.param(range(200, 3200), marks=pytest.mark.slow)])
def test_random_merges_agree_with_git(tmp_path, seeds):
    if "--write-tree" not in subprocess.getoutput("git merge-tree -h"):
        pytest.skip("this git has no merge-tree --write-tree")

    outcomes = compare_merges.compare(tmp_path, seeds)

    assert compare_merges.agrees(outcomes), outcomes
    assert len(outcomes[compare_merges.CONFLICT]) > len(seeds) / 5


def test_a_file_in_a_folders_way_is_moved_aside(scratch):
    fork = Fork(
        scratch, {"bin.md": ""}, "echo file > bin; echo more > bin.md", "mkdir bin; echo inner > bin/x"
    )

    assert fork.merge() == ("bin", "bin~ours")
    assert fork.read("bin~ours") == b"file\n"
    assert fork.read("bin/x") == b"inner\n"


def test_a_file_that_is_moved_aside_replaces_no_other(scratch):
    fork = Fork(scratch, {"bin~ours": "older\n"}, "echo file > bin", "mkdir bin; echo inner > bin/x")

    assert fork.merge() == ("bin", "bin~ours_")
    assert fork.read("bin~ours") == b"older\n"


def test_a_rename_against_a_link_keeps_both(scratch):
    fork = Fork(scratch, {"a": TEXT}, "mv a b", "rm a; ln -s elsewhere a")

    assert fork.merge() == ("a", "b")
    assert fork.read("b") == TEXT.encode()
    assert fork.repo.objects.entry(fork.merged.tree, "a") == fork.repo.objects.entry(fork.trees[2], "a")


def test_an_edit_against_a_link_keeps_both(scratch):
    fork = Fork(scratch, {"a": "old\n"}, "rm a; ln -s elsewhere a", "echo new > a")

    assert fork.merge() == ("a", "a~theirs")
    assert fork.read("a~theirs") == b"new\n"


def test_two_renames_keep_both_names_with_both_edits(scratch):
    fork = Fork(scratch, {"a": TEXT}, f"{EDIT_START}; mv a b", f"{EDIT_END}; mv a c")

    assert fork.merge() == ("a", "b", "c")
    assert fork.read("b") == fork.read("c") == f"first\n{TEXT}last\n".encode()


def test_an_edit_and_a_mode_follow_a_rename(scratch):
    fork = Fork(scratch, {"a": TEXT}, f"{EDIT_START}; mv a b", f"{EDIT_END}; chmod +x a")

    assert fork.merge() == ()
    assert fork.read("b") == f"first\n{TEXT}last\n".encode()
    assert fork.checkout.git("ls-tree", fork.merged.tree, "a", "b").startswith("100755")


def test_a_new_file_follows_its_renamed_folder_as_a_conflict(scratch):
    fork = Fork(scratch, {"old/a": TEXT}, "mv old new", "echo added > old/b")

    assert fork.merge() == ("new/b", "old/b")
    assert fork.read("new/b") == b"added\n"


def test_a_new_file_above_a_folder_that_was_split_is_a_conflict(scratch):
    files = {"old/sub/a": TEXT, "old/sub/b": "other\n"}
    fork = Fork(scratch, files, "mkdir x y; mv old/sub/a x; mv old/sub/b y", "echo added > old/c")

    assert fork.merge() == ("old/c",)


def test_a_new_file_in_a_deleted_folder_is_no_conflict(scratch):
    fork = Fork(scratch, {"old/a": TEXT}, "rm -r old", "echo added > old/b")

    assert fork.merge() == ()
    assert fork.read("old/b") == b"added\n"


def test_a_conflict_in_latin_1_gets_markers(scratch):
    repo = Repository(scratch.repo().path)
    trees = []
    for content in (b"\xe0\n", b"\xe9\n", b"\xfc\n"):  # not through files: macOS refuses such names
        blob = repo.objects.write(content).oid
        repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{LATIN}")
        trees.append(repo.git("write-tree"))

    merged = merge_trees(repo, *trees)

    assert repo.objects.read(merged.tree, LATIN) == b"<<<<<<< ours\n\xe9\n=======\n\xfc\n>>>>>>> theirs\n"
    assert with_markers(repo, merged.tree, merged.conflicts) == [LATIN]


def test_markers_have_the_files_line_endings_and_size(scratch):
    files = {"a": "old\r\n", ".gitattributes": "a conflict-marker-size=9\n"}
    fork = Fork(scratch, files, r"printf '1\r\n' > a", r"printf '2\r\n' > a")
    conflicts = fork.merge()

    assert fork.read("a") == b"<<<<<<<<< ours\r\n1\r\n=========\r\n2\r\n>>>>>>>>> theirs\r\n"
    assert with_markers(fork.repo, fork.merged.tree, conflicts) == ["a"]


def test_union_works_in_a_bare_repository(scratch):
    fork = appending(scratch, "a merge=union\n")
    fork.checkout.git("clone", "--quiet", "--bare", ".", scratch.folder / "bare.git")

    assert fork.merge(at=scratch.folder / "bare.git") == ()
    assert fork.read("a") == b"old\nours\ntheirs\n"


def test_attributes_of_a_subfolder_count(scratch):
    files = {"d/a": "old\n", "d/.gitattributes": "a merge=union\n"}

    assert Fork(scratch, files, "echo ours >> d/a", "echo theirs >> d/a").merge() == ()


def test_info_attributes_overrule_the_trees(scratch):
    fork = appending(scratch, "a merge=text\n")
    fork.checkout.write({".git/info/attributes": "a merge=union\n"})

    assert fork.merge() == ()


def test_merge_default_names_the_driver_of_other_files(scratch):
    fork = appending(scratch, "")
    fork.checkout.git("config", "merge.default", "union")

    assert fork.merge() == ()


@pytest.mark.parametrize("trust", [True, False])
def test_their_attributes_cannot_hide_a_conflict(scratch, trust):
    fork = appending(scratch, "", theirs="echo 'a merge=union' > .gitattributes")
    fork.checkout.git("config", "attr.tree", "HEAD")

    assert fork.merge(trust=trust) == ("a",)


@pytest.mark.parametrize("attribute", ["-merge", "merge=binary", "binary"])
def test_a_file_declared_binary_is_not_merged(scratch, attribute):
    fork = Fork(scratch, {"a": TEXT, ".gitattributes": f"a {attribute}\n"}, EDIT_START, EDIT_END)

    assert fork.merge() == ("a",)
    assert fork.read("a") == f"first\n{TEXT}".encode()


def test_a_driver_that_is_not_configured_means_text(scratch):
    assert (
        Fork(scratch, {"a": TEXT, ".gitattributes": "a merge=absent\n"}, EDIT_START, EDIT_END).merge() == ()
    )


def test_the_users_driver_gets_gits_placeholders(scratch):
    fork = appending(scratch, "a merge=Mine\n")
    fork.checkout.git("config", "merge.Mine.driver", "cat %O %B >> %A; echo %P %L %S %X %Y 5%% >> %A")

    assert fork.merge() == ()
    assert fork.read("a") == b"old\nours\nold\nold\ntheirs\na 7 base ours theirs 5%\n"


def test_a_drivers_script_comes_from_the_trusted_tree(scratch):
    files = {"tools/merge.sh": ". tools/words.sh\n", "tools/words.sh": 'echo trusted > "$1"\n'}
    fork = appending(scratch, "a merge=mine\n", files, theirs="echo 'echo planted > $1' > tools/words.sh")
    fork.checkout.git("config", "merge.mine.driver", "sh ./tools/merge.sh %A")

    assert fork.merge() == ()
    assert fork.read("a") == b"trusted\n"


def test_a_drivers_script_runs_in_a_bare_repository(scratch):
    fork = appending(scratch, "a merge=mine\n", {"merge.sh": 'echo merged > "$1"\n'})
    bare = scratch.folder / "bare.git"
    fork.checkout.git("clone", "--quiet", "--bare", "--config=merge.mine.driver=sh merge.sh %A", ".", bare)

    assert fork.merge(at=bare) == ()
    assert fork.read("a") == b"merged\n"


@pytest.mark.parametrize("setting", ["--sparse-index", "--no-sparse-index"])
def test_a_driver_leaves_a_sparse_checkout_alone(scratch, setting):
    fork = appending(scratch, "a merge=mine\n", {"tools/merge.sh": 'echo merged > "$1"\n', "kept/b": ""})
    fork.checkout.git("config", "merge.mine.driver", "sh tools/merge.sh %A")
    fork.checkout.git("sparse-checkout", "set", "--cone", setting, "kept")
    index = (fork.checkout.path / ".git/index").read_bytes()

    assert fork.merge() == ()
    assert (fork.checkout.path / ".git/index").read_bytes() == index
    assert not (fork.checkout.path / "tools").exists()


def test_a_driver_may_call_git_and_live_in_the_git_folder(scratch):
    fork = appending(scratch, "a merge=mine\n")
    fork.checkout.write({".git/merge.sh": 'git merge-file --theirs "$@"\n'})
    fork.checkout.git("config", "merge.mine.driver", "sh .git/merge.sh %A %O %B")

    assert fork.merge() == ()
    assert fork.read("a") == b"old\ntheirs\n"
    assert fork.checkout.git("status", "--porcelain") == ""


@pytest.mark.parametrize("placeholder", ["%P", '"%P"'])
def test_a_path_stays_text_in_a_drivers_command(scratch, placeholder):
    name = "it's $(echo run) `echo run` %A"
    fork = Fork(
        scratch,
        {name: "old\n"},
        'for f in it*; do echo 1 > "$f"; done',
        'for f in it*; do echo 2 > "$f"; done',
    )
    fork.checkout.git("config", "merge.default", "mine")
    fork.checkout.git("config", "merge.mine.driver", f"echo {placeholder} > %A")

    assert fork.merge() == ()
    assert fork.read(name) == f"{name}\n".encode()


def test_what_a_failing_driver_wrote_is_kept_as_a_conflict(scratch):
    fork = appending(scratch, "a merge=mine\n")
    fork.checkout.git("config", "merge.mine.driver", "echo half > %A; exit 1")

    assert fork.merge() == ("a",)
    assert fork.read("a") == b"half\n"


@pytest.mark.parametrize("command", ["no-such-program %A", "rm %A", "echo cut > %A; kill -9 $$", ""])
def test_a_broken_driver_leaves_markers(scratch, command):
    fork = appending(scratch, "a merge=mine\n")
    fork.checkout.git("config", "merge.mine.driver", command)

    assert fork.merge() == ("a",)
    assert fork.read("a") == b"old\n<<<<<<< ours\nours\n=======\ntheirs\n>>>>>>> theirs\n"


def test_no_driver_runs_without_a_trusted_tree(scratch):
    fork = appending(scratch, "a merge=mine\n")
    fork.checkout.git("config", "merge.mine.driver", f"touch {scratch.folder}/ran")

    assert fork.merge(trust=False) == ("a",)
    assert not (scratch.folder / "ran").exists()


def test_folders_that_neither_side_changed_are_not_read(scratch):
    fork = Fork(scratch, {"a": TEXT, "big/x": "x\n"}, f"{EDIT_START}; mv a b", EDIT_END)
    folder = fork.checkout.git("rev-parse", "trunk:big")
    (fork.checkout.path / ".git/objects" / folder[:2] / folder[2:]).unlink()

    assert fork.merge() == ()


def test_a_changelog_with_union_lands_both_entries(scratch, agent):
    agent.script(hello={"write": {"NEWS": "old\ntask\n"}})
    repo = scratch.repo({"NEWS": "old\n", ".gitattributes": "NEWS merge=union\n"})
    repo.run()
    repo.commit({"NEWS": "old\nperson\n"})

    repo.vibe("merge", "t")

    assert repo.show("trunk", "NEWS") == "old\nperson\ntask"
