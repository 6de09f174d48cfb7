"""The stand-in must itself be able to fail."""

import json
from pathlib import Path

import httpx
import pytest

from tests.support.github import shapes
from tests.support.github.standin import StandIn
from tests.support.github.state import Refused

REPO = "/api/v3/repos/example/project"
ISSUE = 'repository(owner: "example", name: "project") { issue(number: 1)'


def send(github, method, path, body=None):
    return httpx.request(
        method, github.url + path, json=body, headers={"Authorization": f"Bearer {github.token}"}
    )


@pytest.mark.parametrize(
    ("method", "path", "body", "fault"),
    [
        ("GET", f"{REPO}/isues", None, "no such endpoint"),
        ("GET", f"{REPO}/issues?label=vibe", None, "unknown query parameter label"),
        ("GET", f"{REPO}/issues?state=merged", None, "not one of"),
        ("POST", f"{REPO}/pulls", {"head": "a"}, "'base' is a required"),
        ("PATCH", f"{REPO}/pulls/1", {"draft": False}, "'draft' was unexpected"),
        ("POST", "/api/graphql", {"query": f"{{ {ISSUE} {{ titel }} }} }}"}, "Cannot query field"),
        ("POST", "/api/graphql", {"query": f"{{ {ISSUE} {{ closedAt }} }} }}"}, "has no Issue.closedAt"),
        (
            "POST",
            "/api/graphql",
            {"query": f"{{ {ISSUE} {{ comments {{ nodes {{ body }} }} }} }} }}"},
            "`first`",
        ),
    ],
)
def test_a_request_that_github_would_not_take_fails_the_test(tmp_path, method, path, body, fault):
    with pytest.raises(AssertionError, match=fault), StandIn(tmp_path) as github:
        github.maintainer.open_issue("Task")
        send(github, method, path, body)


@pytest.mark.parametrize("field", [{"default_branch": 1}, {"invented": True}])
def test_an_answer_that_github_would_not_give_fails_the_test(tmp_path, monkeypatch, field):
    with pytest.raises(AssertionError, match=next(iter(field))), StandIn(tmp_path) as github:
        monkeypatch.setattr(shapes, "repository", lambda hub: field)
        send(github, "GET", REPO)


def test_a_jobs_token_may_not_read_the_user(github):
    assert send(github, "GET", "/api/v3/user").status_code == 403


def test_an_oversized_comment_is_refused(github, issue):
    sizes = (65_536, 65_537)
    answers = [send(github, "POST", f"{REPO}/issues/1/comments", {"body": "é" * size}) for size in sizes]
    assert [answer.status_code for answer in answers] == [201, 422]


def test_people_cannot_do_what_github_forbids(github, issue):
    for act in (lambda: github.reader.label(1, "vibe"), lambda: github.outsider.edit(1, body="mine")):
        with pytest.raises(Refused):
            act()


def test_events_look_as_github_delivers_them(github, pull, tmp_path):
    github.take_events()
    comment = github.maintainer.comment(pull.number, "Why?")
    review = github.maintainer.review(pull.number, "approve", inline=[("app.py", 1, "Nice")])
    github.maintainer.merge(pull.number)
    assert [(event.name, event.payload["action"]) for event in github.take_events()] == [
        ("issue_comment", "created"),
        ("pull_request_review_comment", "created"),
        ("pull_request_review", "submitted"),
        ("pull_request", "closed"),
        ("issues", "closed"),
    ]
    assert "pull_request" in comment.payload["issue"]
    delivered = json.loads(Path(github.actions_env(review, tmp_path)["GITHUB_EVENT_PATH"]).read_text())
    assert delivered["review"]["state"] == "approved"
    assert delivered["pull_request"]["head"]["ref"] == "vibe/1"


def test_vibes_comments_come_back_as_events_unless_the_job_posted_them(github, forge, forge_as, issue):
    github.take_events()
    forge.comment(issue, "one", "From the job")
    forge_as(github.token_for("writer")).comment(issue, "two", "From a person's token")
    assert [event.payload["sender"]["login"] for event in github.take_events()] == ["writer"]
