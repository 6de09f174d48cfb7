"""Writing git objects."""

import random
import resource

import pytest

from vibegit.errors import RepositoryError
from vibegit.git.objects import EMPTY_TREE
from vibegit.git.repository import Repository

WRITES = {
    "blob": lambda repo, text: repo.objects.write(text.encode()),
    "tree": lambda repo, text: repo.objects.edit(EMPTY_TREE, {text: repo.objects.write(b"")}),
    "commit": lambda repo, text: repo.commit(EMPTY_TREE, [], text),
}


@pytest.mark.parametrize("kind", WRITES)
def test_an_object_that_does_not_fit_on_the_disk_is_an_error(scratch, kind):
    repo = Repository(scratch.repo().path)
    text = random.Random(0).randbytes(10_000).hex()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (4_096, limits[1]))
    try:
        with pytest.raises(RepositoryError, match=f"Writing a {kind}"):
            WRITES[kind](repo, text)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_git_reads_a_commit_as_it_was_written(scratch):
    checkout = scratch.repo()

    commit = Repository(checkout.path).commit(EMPTY_TREE, [checkout.git("rev-parse", "HEAD")], "Café\n\nBody")

    assert checkout.git("log", "-1", "--format=%B", commit) == "Café\n\nBody"
    checkout.git("fsck", "--strict", commit)
