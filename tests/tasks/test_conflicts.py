"""Ready tasks that would conflict."""

import pytest

from vibegit.cli.session import open_project
from vibegit.tasks import conflicts as finder
from vibegit.tasks.conflicts import CollisionFinder

LINES = "".join(f"line {number}\n" for number in range(20))


def edited(number, word):
    return {"a.txt": LINES.replace(f"line {number}\n", f"{word}\n")}


@pytest.fixture
def repo(scratch):
    """With one ready task, `t`, which changed nothing but hello.txt."""
    repo = scratch.repo({"a.txt": LINES, "old/b.txt": "b\n"})
    repo.run(profile="trivial")
    return repo


@pytest.fixture
def merges(monkeypatch):
    """The merges that had two sides to combine."""
    made, merge = [], finder.merge_trees

    def counted(repo, *trees):
        made.extend([trees] if len(set(trees)) == 3 else [])
        return merge(repo, *trees)

    monkeypatch.setattr(finder, "merge_trees", counted)
    return made


def ready(repo, task, files, *removed):
    """Another ready task, with `t`'s records and a change of its own."""
    repo.git("switch", "--quiet", "--create", f"vibe/{task}", "vibe/t")
    repo.git("mv", ".vibe/tasks/t", f".vibe/tasks/{task}")
    repo.git("rm", "--quiet", "hello.txt", *removed)
    repo.commit(files)
    repo.git("switch", "--quiet", "trunk")


def find(repo):
    project = open_project(repo.path)
    return CollisionFinder(project).find(project.catalog.views())


def conflicts(repo):
    return {task: [(one.task, *one.paths) for one in found.conflicts] for task, found in find(repo).items()}


def test_only_tasks_that_share_a_path_are_merged_and_only_a_clash_is_told(repo, merges):
    ready(repo, "one", edited(1, "one"))
    ready(repo, "two", edited(1, "two"))
    ready(repo, "far", edited(15, "far"))
    ready(repo, "apart", {"old/c.txt": "c\n"})

    assert conflicts(repo) == {"one": [("two", "a.txt")], "two": [("one", "a.txt")]}
    assert len(merges) == 3


def test_a_conflict_with_the_base_is_the_one_that_a_merge_meets_and_goes_once_mended_by_hand(repo):
    ready(repo, "one", edited(1, "one"))
    repo.commit(edited(1, "base"))

    assert conflicts(repo) == {"one": [(None, "a.txt")]}
    assert repo.report("merge", "one", code=1)["reason"].startswith("It conflicts with trunk in a.txt")

    repo.git("switch", "--quiet", "vibe/one")
    repo.git("merge", "--quiet", "--no-edit", "--strategy-option=ours", "trunk")
    repo.git("switch", "--quiet", "trunk")
    assert conflicts(repo) == {}


def test_a_file_against_a_folder_and_a_new_file_in_a_moved_folder_conflict(repo):
    ready(repo, "file", {"docs": "a file\n"})
    ready(repo, "folder", {"docs/index.md": "in a folder\n"})
    ready(repo, "move", {"new/b.txt": "b\n"}, "old/b.txt")
    ready(repo, "add", {"old/c.txt": "c\n"})

    rivals = {task: found[0][0] for task, found in conflicts(repo).items()}
    assert rivals == {"file": "folder", "folder": "file", "move": "add", "add": "move"}


def test_pairs_beyond_the_limit_are_counted_and_not_merged(repo, merges, monkeypatch):
    monkeypatch.setattr(finder, "MAX_PAIRS", 2)
    for task in "abcd":
        ready(repo, task, edited(1, task))

    found = find(repo)

    assert len(merges) == 2
    assert [len(found[task].conflicts) + found[task].not_compared for task in "abcd"] == [3] * 4
    assert found["a"].warnings[-1].endswith("not compared.")


def test_damaged_tasks_and_a_missing_base_hide_no_other_conflict(repo):
    for task in ("one", "two", "broken", "baseless", "forkless"):
        ready(repo, task, edited(1, task))
    damage = {
        ("broken", "run.json"): ("{", ""),
        ("baseless", "task.json"): ('"trunk"', '"gone"'),
        ("forkless", "run.json"): (repo.git("rev-parse", "trunk"), "1" * 40),
    }
    for (task, name), change in damage.items():
        repo.commit_on(
            f"vibe/{task}", {f".vibe/tasks/{task}/{name}": repo.stored(name, task).replace(*change)}
        )

    assert conflicts(repo) == {"one": [("two", "a.txt")], "two": [("one", "a.txt")]}


def test_a_partial_clone_fetches_nothing_and_a_base_that_only_the_remote_has_counts(scratch, agent):
    repo = scratch.shared({"a.txt": LINES})
    agent.script(coder={"write": edited(1, "task")})
    repo.run("--push", profile="trivial")
    repo.commit(edited(1, "base"))
    repo.git("push", "--quiet", "origin", "trunk")
    scratch.origin.git("config", "uploadpack.allowFilter", "true")
    whole, partial = scratch.clone("whole"), scratch.clone("partial", "--filter=blob:none")
    whole.git("branch", "--move", "mine")
    partial.vibe("status", "t")
    packs = set(partial.path.glob(".git/objects/pack/*"))

    assert conflicts(whole) == {"t": [(None, "a.txt")]}
    assert conflicts(partial) == {}
    assert set(partial.path.glob(".git/objects/pack/*")) == packs
