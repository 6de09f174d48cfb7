"""Hooks go in and come out without harm to those that were there."""

import pytest

from tests.support.scratch import Checkout


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_an_earlier_hook_keeps_its_input_and_its_veto_and_comes_back_unchanged(scratch, hooked):
    repo = scratch.shared()
    hooks = repo.path / ".git" / "hooks"
    hooked.script(hooks / "pre-push", 'echo "$1 $(cat)" >heard; exit 1')
    before = (hooks / "pre-push").read_bytes()
    repo.vibe("hooks", "install")
    hooked.install(repo)
    old, new = repo.git("rev-parse", "HEAD"), repo.commit({"a": "a"})

    hooked.git(repo, "push", "origin", "trunk", code=1)

    assert (repo.path / "heard").read_text() == f"origin refs/heads/trunk {new} refs/heads/trunk {old}\n"
    assert names(hooks) == ["post-commit", "post-merge", "pre-push"]
    assert hooked.starts == 0
    repo.vibe("hooks", "uninstall")
    assert names(hooks) == ["pre-push"]
    assert (hooks / "pre-push").read_bytes() == before
    assert not hooks.with_name("hooks.before-vibe").exists()


def test_a_hook_that_goes_by_its_name_neighbours_and_depth_still_finds_them(scratch, hooked):
    repo = scratch.repo()
    tool = repo.path / "my hooks" / "_"
    hooked.script(tool / "post-commit", '. "$(dirname "$0")/dispatch"')
    hooked.script(tool / "dispatch", 'sh "$(dirname "$(dirname "$0")")/$(basename "$0")"')
    hooked.script(tool.parent / "post-commit", "touch ran")
    repo.git("config", "core.hooksPath", "my hooks/_")

    assert "Do not commit" in repo.vibe("hooks", "install").out
    repo.commit({"a": "a"})

    assert (repo.path / "ran").exists()
    assert "before-vibe" not in repo.git("status", "--porcelain", "--untracked-files=all")


def test_a_shared_folder_of_hooks_acts_only_where_it_was_asked_to(scratch, hooked, home):
    asked, other = scratch.repo(), scratch.repo(name="other")
    asked.git("config", "--global", "core.hooksPath", "~/hooks")
    hooked.install(asked)

    other.commit({"a": "a"}, "Add a\n\nVibe: Fix a typo")

    assert (home / "hooks" / "post-commit").exists()
    assert hooked.starts == 0


def test_a_hook_that_replaced_ours_is_never_lost(scratch, hooked):
    repo = scratch.repo()
    hook = repo.path / ".git" / "hooks" / "pre-push"
    hooked.script(hook, "echo first")
    repo.vibe("hooks", "install")
    hooked.script(hook, "echo second")

    assert "no longer need" in repo.vibe("hooks", "install", code=2).err
    assert "was not put back" in repo.vibe("hooks", "uninstall").out
    assert "second" in hook.read_text()
    assert "first" in (repo.path / ".git" / "hooks.before-vibe" / "pre-push").read_text()


@pytest.mark.parametrize(
    ("hook", "path", "said"),
    [
        ("prepush", ".git/hooks", "Did you mean pre-push?"),
        ("post-receive", ".git/hooks", "bare repository"),
        ("pre-push", "/dev/null", "not a folder"),
    ],
)
def test_a_hook_that_could_never_fire_is_refused(scratch, hook, path, said):
    repo = scratch.repo()
    repo.git("config", "core.hooksPath", path)

    assert said in repo.vibe("hooks", "install", hook, code=2).err


def test_everyday_git_starts_no_python(scratch, hooked):
    repo = hooked.install(scratch.shared())
    hooked.install(scratch.origin)
    repo.git("worktree", "add", "--quiet", "-b", "side", scratch.folder / "linked")

    Checkout(scratch.folder / "linked", scratch.agent).commit(
        {"a": "a"}, "Add a\n\nVibe: in the body\nis prose.\n\nEnd."
    )
    repo.git("merge", "--quiet", "side")
    repo.git("push", "--quiet", "--no-verify", "origin", "trunk")
    repo.git("push", "--quiet", "origin", "side")
    repo.git("push", "--quiet", "origin", ":side")
    repo.run("--push", profile="trivial")

    assert hooked.starts == 0
