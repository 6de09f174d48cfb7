"""Compares vibegit's merges with `git merge-tree --write-tree`, which needs git 2.38 or later.

    python -m tests.git.compare_merges COUNT SEED

The merges have the seeds SEED, SEED + 1 and so on, so a count of 1 repeats any one of them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import vibegit
from tests.git.random_trees import ATTRIBUTES, FILE, SUBMODULE, random_merge
from vibegit.errors import VibeError
from vibegit.git.merge import merge_trees
from vibegit.git.repository import Repository

CLEAN = "clean in both, with the same tree"
CONFLICT = "a conflict in both"
CAUTIOUS = "clean in git, called a conflict"
MISSED = "missed conflicts"
OTHER_TREE = "clean in both, with another tree"
ERROR = "errors"
UNANSWERED = "git itself failed"
FAULTS = (MISSED, OTHER_TREE, ERROR)


def compare(folder, seeds):
    """The seeds by their outcome."""
    git(folder, "init", "--quiet")
    (folder / ".gitattributes").write_bytes(ATTRIBUTES)  # git reads the checkout's
    git(folder, "fast-import", "--quiet", stdin=b"".join(map(commits, seeds)))
    repo = Repository(folder)
    tips = {name.removeprefix("refs/heads/"): ref.oid for name, ref in repo.refs("refs/heads").items()}
    answers = merges_by_git(folder, seeds)
    (folder / ".gitattributes").unlink()  # vibegit must find them in the trees
    outcomes = defaultdict(list)
    for seed, answer in zip(seeds, answers, strict=True):
        trees = [repo.objects.tree_of(tips[f"{name}{seed}"]) for name in ("ancestor", "ours", "theirs")]
        outcomes[outcome(repo, trees, answer)].append(seed)
    return outcomes


def outcome(repo, trees, answer):
    if answer is None:
        return UNANSWERED
    clean, tree = answer
    try:
        merged = merge_trees(repo, *trees)
    except VibeError:
        return ERROR
    if merged.conflicts:
        return CAUTIOUS if clean else CONFLICT
    if not clean:
        return MISSED
    return CLEAN if merged.tree == tree else OTHER_TREE


def commits(seed):
    """One merge's three commits, for `git fast-import`."""
    stream = []
    for name, files in zip((b"ancestor", b"ours", b"theirs"), random_merge(seed), strict=True):
        stream.append(b"commit refs/heads/%s%d\ncommitter T <t@example.com> 0 +0000\ndata 0\n" % (name, seed))
        if name != b"ancestor":
            stream.append(b"from refs/heads/ancestor%d\ndeleteall\n" % seed)
        for path, (mode, content) in {**files, b".gitattributes": (FILE, ATTRIBUTES)}.items():
            if mode == SUBMODULE:
                stream.append(b"M %s %s %s\n" % (mode, content, path))
            else:
                stream.append(b"M %s inline %s\ndata %d\n%s\n" % (mode, path, len(content), content))
    return b"".join(stream)


def merges_by_git(folder, seeds):
    """For each seed, whether it is clean and the tree. None where git aborts, as it does on a few."""
    answers = []
    for seed in seeds:
        command = ["git", "merge-tree", "--write-tree", "--no-messages", f"ours{seed}", f"theirs{seed}"]
        done = subprocess.run(command, cwd=folder, capture_output=True)
        answered = done.returncode in (0, 1) and done.stdout
        answers.append((done.returncode == 0, done.stdout[:40].decode()) if answered else None)
    return answers


def git(folder, *arguments, stdin=b""):
    return subprocess.run(
        ["git", *arguments], cwd=folder, input=stdin, stdout=subprocess.PIPE, check=True
    ).stdout


def agrees(outcomes):
    clean_in_git = sum(len(outcomes[name]) for name in (CLEAN, CAUTIOUS, OTHER_TREE))
    if not clean_in_git or any(outcomes[name] for name in FAULTS):
        return False
    return len(outcomes[CAUTIOUS]) <= clean_in_git / 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("seed", type=int)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    outcomes = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=home, GIT_CONFIG_NOSYSTEM="1")
        print(git(home, "--version").decode().strip(), "against", Path(vibegit.__file__).parent)
        for start in range(0, len(seeds), 500):  # a repository for each batch keeps the disk use small
            with tempfile.TemporaryDirectory() as folder:
                for name, found in compare(Path(folder), seeds[start : start + 500]).items():
                    outcomes[name] += found
    for name in (CLEAN, CONFLICT):
        print(f"{len(outcomes[name]):6} {name}")
    for name in (CAUTIOUS, *FAULTS, UNANSWERED):
        print(f"{len(outcomes[name]):6} {name}", *outcomes[name][:10])
    return 0 if agrees(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
