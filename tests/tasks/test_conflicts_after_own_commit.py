"""Conflict warnings for a task whose first version the user has committed."""

import pytest

from tests.support.edits import lines

pytestmark = pytest.mark.slow


def test_the_list_and_the_status_warn_only_of_what_a_merge_would_meet(scratch, agent):
    agent.script(hello={"write": {"a": lines(l1="whole", l20="the agent's")}})
    repo = scratch.repo({"a": lines()})
    repo.write({"a": lines(l1="half")})
    repo.run("--with-changes", profile="trivial")

    repo.commit({"a": lines(l1="half")})
    assert repo.report("list")[0]["conflicts"] == []
    assert repo.report("status")["warnings"] == []

    repo.commit({"a": lines(l1="half", l20="mine")})
    assert repo.report("list")[0]["conflicts"] == [{"task": None, "paths": ["a"]}]
    assert repo.report("status")["warnings"] == ["It would conflict with trunk in a."]
    assert repo.report("merge", code=1)["reason"] == "It conflicts with trunk in a."
    assert repo.report("status")["warnings"] == []
