"""Which earlier version of a change a checkout or a branch holds."""

import pytest

from tests.support.edits import lines, status
from vibegit.git.branches import fast_forward
from vibegit.git.checkout_update import Overlap
from vibegit.git.repository import Repository
from vibegit.git.versions import Version, held_in_checkout, held_in_commits

GIVEN = {"l1": "one", "l2": "two", "l3": "three"}


@pytest.fixture
def checkout(scratch):
    return scratch.repo({"a": lines()})


def tree(repo, **edits):
    return repo.objects.edit(repo.ref("refs/heads/trunk"), {"a": repo.objects.write(lines(**edits).encode())})


def test_a_checkout_holds_what_it_builds_on(checkout):
    repo = Repository(checkout.path)
    head, given = tree(repo), tree(repo, **GIVEN)
    applied, own = Version(head, given), Version(head, given, staged=head)

    def holds(version, **edits):
        return held_in_checkout(repo, head, tree(repo, **edits), [version]) == given

    assert holds(applied, **GIVEN | {"l2": "tweaked"})
    assert not holds(applied, l2="written after a reset")
    assert holds(own, l2="rethought")
    assert not holds(own, l20="written after a stash")


def test_someone_elses_similar_commit_is_not_the_version(checkout):
    repo = Repository(checkout.path)
    fork, versions = checkout.git("rev-parse", "HEAD"), [Version(tree(repo), tree(repo, **GIVEN))]
    tip = checkout.commit({"a": lines(**GIVEN | {"l2": "other"})})

    assert held_in_commits(repo, fork, tip, versions, [str(repo.identity)]) == versions[0].new
    assert held_in_commits(repo, fork, tip, versions, ["Other <other@example.com>"]) == versions[0].old


def test_a_hunk_that_was_not_committed_is_still_to_land(checkout):
    repo = Repository(checkout.path)
    fork, versions = checkout.git("rev-parse", "HEAD"), [Version(tree(repo), tree(repo, **GIVEN, l20="last"))]
    tip = checkout.commit({"a": lines(**GIVEN, l10="unrelated")})

    assert held_in_commits(repo, fork, tip, versions, [str(repo.identity)]) == tree(repo, **GIVEN)


def test_a_conflict_counts_as_resolved_only_once_its_lines_are_committed(checkout):
    repo = Repository(checkout.path)
    fork, old, new = checkout.git("rev-parse", "HEAD"), tree(repo), tree(repo, l1="task")
    versions = [Version(old, new, conflicted_on=checkout.commit({"a": lines(l1="base")}))]
    elsewhere = checkout.commit({"a": lines(l1="base", l20="unrelated")})
    resolved = checkout.commit({"a": lines(l1="both", l20="unrelated")})

    assert held_in_commits(repo, fork, elsewhere, versions, [str(repo.identity)]) == old
    assert held_in_commits(repo, fork, resolved, versions, [str(repo.identity)]) == new


def test_an_edit_that_only_the_index_has_is_in_the_way(checkout):
    repo = Repository(checkout.path)
    old, given = checkout.git("rev-parse", "HEAD"), tree(repo, **GIVEN)
    new = repo.commit(given, [old], "The task")
    checkout.write({"a": lines(l20="staged alone")})
    checkout.git("add", "a")
    checkout.write({"a": lines(**GIVEN)})

    with pytest.raises(Overlap):
        fast_forward(repo, "refs/heads/trunk", old, new, versions=[Version(tree(repo), given)])

    assert status(checkout) == {"a": "MM"}
