"""A remote that refuses a push to the base, as it does for a protected branch."""

import shlex

from tests.support.remotes import hook


def test_a_protected_base_has_a_way_out_through_a_branch(scratch):
    repo = scratch.shared()
    hook(scratch.origin, "update", 'test "$1" != refs/heads/trunk || { echo protected branch; exit 1; }')
    repo.run("--push")
    command = repo.report("merge", "t", code=1)["next"]
    assert command.startswith("git push")

    repo.git(*shlex.split(command)[1:])
    scratch.origin.git("update-ref", "refs/heads/trunk", "t-merge")

    assert scratch.origin.code_files("trunk") == ["README.md", "hello.txt"]
    assert repo.report("merge", "t")["status"] == "done"
