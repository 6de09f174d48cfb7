"""The repositories that people really have. Each works, or is refused with its cause before any spend."""

import shutil
import subprocess

import pytest

from tests.support.scratch import Checkout

FILES = {"in/a.txt": "1\n2\n3\n4\n5\n", "out/b.txt": "1\n2\n3\n4\n5\n", "out/untouched.txt": "stays\n"}
EDITS = {"write": {"in/a.txt": "one\n2\n3\n4\n5\n", "out/b.txt": "one\n2\n3\n4\n5\n"}}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def git_can(*arguments):
    usage = subprocess.run(["git", *arguments[:-1], "-h"], capture_output=True, text=True)
    return arguments[-1] in usage.stdout + usage.stderr


def assert_refused(repo, agent, cause):
    assert cause in repo.vibe("run", "Greet", code=2).err
    assert agent.calls == []
    assert "vibe" not in repo.git("for-each-ref")
    assert len(repo.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    ("options", "commands"),
    [
        pytest.param(["--depth=1"], [], id="shallow"),
        pytest.param(["--filter=blob:none"], [], id="partial"),
        pytest.param(["--filter=tree:0"], [], id="treeless"),
        pytest.param([], [("sparse-checkout", "set", "in", ".vibe")], id="sparse"),
        pytest.param(
            ["--filter=blob:none", "--sparse"],
            [("sparse-checkout", "set", "--sparse-index", "in", ".vibe")],
            id="partial with a sparse index",
        ),
        pytest.param(
            [], [("config", "core.splitIndex", "true"), ("update-index", "--split-index")], id="split index"
        ),
        pytest.param(
            [], [("config", "feature.manyFiles", "true"), ("update-index", "--index-version=4")], id="v4"
        ),
        pytest.param(["--separate-git-dir=../apart.git"], [], id="separate git dir"),
        pytest.param(
            ["--ref-format=reftable"],
            [],
            id="reftable",
            marks=pytest.mark.skipif(not git_can("clone", "ref-format"), reason="this git has no reftable"),
        ),
    ],
)
def test_a_clone_of_any_shape_builds_and_merges_the_right_tree(scratch, agent, options, commands):
    agent.script(hello=EDITS)
    upstream = scratch.shared(FILES, validate=["grep -q stays out/untouched.txt"])
    scratch.origin.git("config", "uploadpack.allowFilter", "true")
    repo = scratch.clone("shaped", *options)
    for command in commands:
        repo.git(*command)
    repo.run()
    upstream.commit({"out/b.txt": "1\n2\n3\n4\nfive\n"})
    upstream.git("push", "--quiet", "origin", "trunk")
    repo.git("pull", "--quiet", "--ff-only")

    repo.vibe("merge", "t")

    assert repo.code_files("trunk") == list(FILES)
    assert repo.show("trunk", "out/b.txt") == "one\n2\n3\n4\nfive"
    assert (repo.path / "in/a.txt").read_text().startswith("one")
    assert repo.git("status", "--porcelain") == ""


def test_a_run_from_a_subfolder_of_a_linked_worktree_lands_there(scratch):
    main = scratch.shared(FILES)
    main.git("worktree", "add", "--quiet", "-b", "topic", scratch.folder / "linked")

    Checkout(scratch.folder / "linked/in", scratch.agent).run("--merge")

    assert (scratch.folder / "linked/hello.txt").exists()
    assert not (main.path / "hello.txt").exists()


@pytest.mark.parametrize(
    ("start", "removal"),
    [("project/in", "rm -r project/in"), ("linked", "rm -r linked"), ("linked/in", "mv linked moved")],
)
def test_a_run_outlives_the_folder_that_it_was_started_in(scratch, agent, start, removal):
    main = scratch.shared(FILES)
    main.git("worktree", "add", "--quiet", "-b", "topic", scratch.folder / "linked")
    agent.script(planner={"sh": f"cd {scratch.folder}; {removal}"})

    report = Checkout(scratch.folder / start, agent).run("--push")

    assert report["status"] == "ready"
    assert "hello.txt" in scratch.origin.files("vibe/t")


def test_a_bare_repository_runs_with_its_default_branchs_config(scratch):
    scratch.shared()

    assert scratch.origin.run("--merge")["status"] == "done"
    assert "hello.txt" in scratch.origin.files("trunk")


def test_with_no_git_identity_the_commits_are_vibegits(scratch, home):
    repo = scratch.repo()
    (home / ".gitconfig").unlink()

    repo.run("--merge")

    assert repo.git("log", "-1", "--format=%an") == "vibegit"


def test_vibes_own_git_work_fires_no_hook_and_survives_an_ignored_vibe_folder(scratch):
    repo = scratch.repo({".gitignore": ".vibe/\n"})
    for name in ("post-checkout", "post-merge", "reference-transaction", "post-index-change"):
        repo.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {scratch.folder}/fired\n"})
        (repo.path / ".git/hooks" / name).chmod(0o755)

    assert repo.run("--merge")["status"] == "done"
    assert not (scratch.folder / "fired").exists()


@needs("ssh-keygen")
def test_the_commit_that_lands_is_signed_if_the_user_signs(scratch):
    key = scratch.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (scratch.folder / "signers").write_text(f"maintainer@example.com {key.with_suffix('.pub').read_text()}")
    repo = scratch.repo()
    settings = {
        "gpg.format": "ssh",
        "commit.gpgSign": "true",
        "gpg.ssh.allowedSignersFile": scratch.folder / "signers",
    }
    for name, value in (settings | {"user.signingKey": scratch.folder / "absent"}).items():
        repo.git("config", name, value)
    assert repo.run("--merge")["status"] == "ready"

    repo.git("config", "user.signingKey", key)
    repo.vibe("merge", "t")

    assert repo.git("log", "-1", "--format=%G?") == "G"


@needs("git-lfs")
def test_lfs_files_are_contents_in_worktrees_and_pointers_in_commits_in_every_clone(scratch, agent):
    subprocess.run(
        ["git", "lfs", "install", "--skip-repo"], check=True, capture_output=True, cwd=scratch.folder
    )
    files = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old contents\n"}
    first = scratch.shared(files, validate=["grep -q 'old contents' old.bin && ! grep -qs sha256 new.bin"])
    first.git("lfs", "push", "--all", "origin")
    agent.script(hello={"write": {"new.bin": "new contents\n"}})
    first.run("--push", "--until", "build")
    other = scratch.clone("other")

    other.vibe("resume", "t", "--merge")

    assert "oid sha256:" in scratch.origin.show("trunk", "new.bin")
    assert (other.path / "new.bin").read_text() == "new contents\n"
    assert other.git("status", "--porcelain") == ""


def test_lfs_that_is_not_set_up_is_refused(scratch, agent):
    assert_refused(scratch.repo({"assets/.gitattributes": "*.bin filter=lfs\n"}), agent, "git lfs install")


def test_a_required_filter_whose_program_is_missing_is_refused(scratch, agent):
    repo = scratch.repo({".gitattributes": "*.enc filter=crypt\n", "a.enc": "x\n"})
    for name, value in {"clean": "no-such-filter", "smudge": "no-such-filter", "required": "true"}.items():
        repo.git("config", f"filter.crypt.{name}", value)

    assert_refused(repo, agent, "no-such-filter")


def test_filters_line_endings_and_encodings_apply_as_git_applies_them(scratch, agent):
    attributes = "*.enc filter=rot\n*.bat text eol=crlf\n*.u16 text working-tree-encoding=UTF-16LE\n"
    repo = scratch.repo({".gitattributes": attributes}, validate=["test ! -e a.enc || grep -q plain a.enc"])
    for name in ("clean", "smudge"):
        repo.git("config", f"filter.rot.{name}", "tr a-z n-za-m")
    agent.script(hello={"write": {"a.enc": "plain\n", "a.bat": "x\r\n", "a.u16": "h\0i\0"}})

    repo.run("--merge")

    assert [repo.show("trunk", name) for name in ("a.enc", "a.u16")] == ["cynva", "hi"]
    assert repo.git("cat-file", "-s", "trunk:a.bat") == "2"
    assert [(repo.path / name).read_bytes() for name in ("a.enc", "a.bat")] == [b"plain\n", b"x\r\n"]


def test_a_file_that_is_merged_as_binary_is_a_conflict_and_not_merged_as_text(scratch, agent):
    agent.script(hello=EDITS)
    repo = scratch.repo(FILES | {".gitattributes": "in/a.txt merge=binary\n"})
    repo.run()
    repo.commit({"in/a.txt": "1\n2\n3\n4\nfive\n"})

    assert "in/a.txt" in repo.report("merge", "t", code=1)["reason"]


def test_a_submodule_is_there_in_each_worktree_and_its_pointer_stays(scratch, agent):
    library = scratch.repo({"data.txt": "from the library\n"}, name="library")
    repo = scratch.repo(validate=["grep -q library lib/data.txt"])
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.path, "lib")
    repo.git("commit", "--quiet", "--message", "Add the library")
    shutil.rmtree(library.path)
    meddle = "cp lib/data.txt copy.txt; cd lib; echo changed > data.txt; git commit -qam Meddle"
    agent.script(hello={"sh": meddle}, reviewer={"sh": "grep -q library lib/data.txt"})

    repo.run()
    repo.vibe("merge", "t")

    assert repo.git("diff", "--name-only", "trunk~", "trunk", "--", ":!.vibe") == "copy.txt"
    assert repo.git("-C", "lib", "status", "--porcelain") == ""


def test_names_that_are_not_utf_8_pass_through(scratch, agent):
    agent.script(hello={"sh": r"""mkdir "$(printf 'd\377')"; echo x > "$(printf 'd\377/caf\351')" """})
    repo = scratch.repo()
    repo.run()
    repo.commit({"other.txt": ""})

    repo.vibe("merge", "t")

    assert '"d\\377/caf\\351"' in repo.files("trunk")


def test_a_sha_256_repository_is_refused(scratch, agent):
    repo = Checkout(scratch.folder, agent)
    repo.git("init", "--quiet", "--object-format=sha256")

    assert "sha256" in repo.vibe("run", "Greet", code=2).err


def test_a_repository_that_git_distrusts_is_refused_with_the_setting(scratch):
    distrust = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}

    repo = scratch.repo()

    assert f"--add safe.directory {repo.path}\n" in repo.vibe("run", "Greet", env=distrust, code=2).err


def test_a_merge_waits_until_the_bases_moved_worktree_is_repaired(scratch):
    repo = scratch.repo()
    repo.run()
    repo.git("switch", "--quiet", "--detach")
    repo.git("worktree", "add", "--quiet", scratch.folder / "linked", "trunk")
    moved = Checkout((scratch.folder / "linked").rename(scratch.folder / "moved"), None)

    assert "git worktree repair" in repo.report("merge", "t", code=1)["reason"]
    assert moved.git("status", "--porcelain") == ""

    moved.git("worktree", "repair")
    repo.vibe("merge", "t")
    assert (moved.path / "hello.txt").exists()
