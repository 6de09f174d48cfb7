"""A ready task is done once its base holds the work, however it got there."""


def test_only_a_merge_of_the_work_into_its_base_counts(scratch, hooked):
    repo = hooked.install(scratch.repo())
    repo.run(profile="trivial")
    repo.git("switch", "--quiet", "-c", "side")
    repo.git("merge", "--quiet", "vibe/t")
    assert hooked.starts == 1
    assert repo.report("status", "t")["status"] == "ready"
    repo.git("switch", "--quiet", "trunk")

    repo.git("merge", "--squash", "vibe/t")
    said = hooked.git(repo, "commit", "-m", "Greet").err

    report = repo.report("status", "t")
    assert report["status"] == "done"
    assert report["merged"] == repo.git("rev-parse", "trunk")
    assert "vibe/t is done" in said
    assert repo.git("log", "--format=%s") == "Greet\nStart"
    assert repo.report("clean")["removed"] == ["vibe/t"]


def test_a_pull_that_brings_the_work_and_later_edits_of_it_is_noticed(scratch, hooked):
    repo = hooked.install(scratch.shared(), "post-merge")
    mate = scratch.clone("mate")
    mate.commit({"a": "a"})
    mate.git("push", "--quiet")
    repo.git("pull", "--quiet", "origin", "trunk")
    repo.run("--push", profile="trivial")
    landed = mate.commit({"hello.txt": "hello\n"}, "Squashed on the forge")
    mate.commit({"hello.txt": "hello, world\n"})
    mate.git("push", "--quiet")

    repo.git("pull", "--quiet", "origin", "trunk")

    report = mate.report("status", "t")
    assert report["status"] == "done"
    assert report["merged"] == landed
    assert hooked.starts == 1
    assert repo.git("rev-parse", "trunk") == mate.git("rev-parse", "trunk")
