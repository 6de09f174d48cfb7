import pytest

from tests.support.github.state import Protection
from vibegit.config import MergeMethod
from vibegit.forges.errors import PullsForbidden
from vibegit.forges.escape import escape
from vibegit.forges.records import CheckState, MergeOutcome, Proposal

PROPOSAL = Proposal(title="Add a flag", body="The plan.", closes=1)


@pytest.fixture
def branch(github):
    github.writer.push("vibe/7", {"app.py": "new\n"})
    return "vibe/7"


def merge(forge, pull, method=MergeMethod.SQUASH):
    return forge.merge(pull, pull.head, method, "Add a flag", "Vibe-Task: 1")


def test_without_drafts_a_plain_pull_request_opens(github, forge, branch):
    github.drafts = False
    pull = forge.open_pull(branch, "trunk", PROPOSAL, draft=True)
    assert not pull.draft
    assert not forge.set_draft(pull, True).draft


def test_a_repository_that_forbids_it_gives_a_link_and_the_setting(github, forge, branch):
    github.actions_may_open_pulls = False
    with pytest.raises(PullsForbidden, match="Allow GitHub Actions to create and approve") as caught:
        forge.open_pull(branch, "trunk", PROPOSAL, draft=True)
    assert caught.value.compare_url == f"{github.url}/example/project/compare/trunk...vibe/7?expand=1"


@pytest.mark.parametrize("owner", ["outsider", "example"])
def test_a_forks_branch_of_the_same_name_is_never_ours(github, forge, branch, owner):
    theirs = github.outsider.open_fork_pull(branch, {"evil.py": ""}, owner=owner).number
    assert forge.pull(theirs).from_fork
    assert forge.find_pull(branch) is None
    assert not forge.open_pull(branch, "trunk", PROPOSAL, draft=True).from_fork


def test_an_update_fits_the_limits_and_is_sent_once(github, forge, pull):
    huge = Proposal(title="word " * 100, body="line\n" * 60_000, closes=1)
    updated = forge.update_pull(forge.update_pull(pull, huge), huge)
    assert updated.body.startswith("line")
    assert updated.body.endswith("\n\nCloses #1")
    assert len(github.sent("PATCH", "/pulls")) == 1


def test_a_squash_closes_the_issue_and_none_that_a_model_named(github, forge, pull):
    other = github.reader.open_issue("Unrelated").number
    forge.update_pull(pull, PROPOSAL.but(body=escape(f"This also fixes #{other}.")))
    result = merge(forge, pull)
    assert result.outcome == MergeOutcome.MERGED
    assert result.commit == github.tips["trunk"]
    assert github.repository.git("log", "-1", "--format=%B", "trunk") == "Add a flag\n\nVibe-Task: 1"
    assert not forge.issue(1).open
    assert forge.issue(other).open
    assert "vibe/1" not in github.tips
    assert forge.find_pull("vibe/1").merge_commit == result.commit
    assert merge(forge, pull) == result


def test_a_refused_method_gives_githubs_reason(github, forge, pull):
    github.merge_methods = {"merge"}
    result = merge(forge, pull)
    assert result.outcome is MergeOutcome.REFUSED
    assert "Squash merges are not allowed" in result.reason


@pytest.mark.parametrize("login", ["github-actions[bot]", "admin"])
def test_branch_protection_holds_even_for_a_token_that_could_bypass_it(github, forge_as, pull, login):
    forge = forge_as(github.token_for(login))
    github.protection = Protection(approvals=1, checks=("tests",))
    github.unassessed_reads = 2
    github.reader.review(pull.number, "approve")
    github.check(pull.head, "tests", "success")
    assert merge(forge, pull).outcome is MergeOutcome.REFUSED
    github.maintainer.review(pull.number, "approve")
    github.check(pull.head, "tests", "in_progress")
    assert merge(forge, pull).outcome is MergeOutcome.REFUSED
    github.check(pull.head, "tests", "success")
    github.unassessed_reads = 2
    assert merge(forge, pull).outcome is MergeOutcome.MERGED


def test_a_refused_dismissal_is_reported(github, forge, pull):
    github.protection = Protection(approvals=1, restrict_dismissals=True)
    github.maintainer.review(pull.number, "approve")
    assert not forge.dismiss(pull, forge.remarks(None, pull)[0], "It approved the plan.")


def test_update_branch_moves_the_head_and_the_approvals_commit_but_not_its_time(github, forge, pull):
    github.maintainer.review(pull.number, "approve")
    (before,) = forge.remarks(None, pull)
    github.writer.push("trunk", {"other.py": ""})
    github.maintainer.update_branch(pull.number)
    assert forge.remarks(None, pull) == (before.but(commit=forge.pull(pull.number).head),)
    assert forge.pull(pull.number).head != pull.head


def test_checks_and_statuses_give_one_state(github, forge):
    github.page_size = 1
    commit = github.tips["trunk"]
    for report, name, result, expected in [
        (github.check, "vibe", "in_progress", CheckState.NONE),
        (github.check, "deploy", "skipped", CheckState.NONE),
        (github.check, "tests", "queued", CheckState.PENDING),
        (github.check, "tests", "success", CheckState.PASSED),
        (github.status, "lint", "pending", CheckState.PENDING),
        (github.status, "docs", "error", CheckState.FAILED),
        (github.status, "docs", "success", CheckState.PENDING),
        (github.check, "tests", "cancelled", CheckState.FAILED),
    ]:
        report(commit, name, result)
        assert forge.checks(commit, ignore=["vibe"]).state is expected, (name, result)
