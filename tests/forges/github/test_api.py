import math

import httpx
import pytest

from tests.support.github.front import DROP
from vibegit.errors import ConfigError
from vibegit.forges.errors import Forbidden, ForgeError, NotFound, TokenRejected, Unavailable, Unconfirmed
from vibegit.forges.github.api import Api
from vibegit.forges.github.forge import GitHub
from vibegit.forges.github.urls import locate


def test_an_unchanged_answer_is_not_sent_again(github, forge):
    github.page_size = 2
    for _ in range(3):
        github.maintainer.open_issue("Task", labels=["vibe"])
    assert forge.labelled("vibe") == forge.labelled("vibe") == (1, 2, 3)
    assert [request.status for request in github.requests] == [200, 200, 304, 304]
    github.maintainer.close(1)
    assert forge.labelled("vibe") == (2, 3)


def test_a_page_added_behind_an_unchanged_full_one_is_found(github, forge):
    github.maintainer.open_issue("Old")
    for _ in range(100):
        github.maintainer.open_issue("Task", labels=["vibe"])
    assert len(forge.labelled("vibe")) == 100
    github.maintainer.label(1, "vibe")
    assert len(forge.labelled("vibe")) == 101


def test_the_primary_limit_is_waited_out_on_both_apis(github, forge, clock, issue):
    github.exhaust_quota("GET", "/repos", 30)
    assert forge.default_branch() == "trunk"
    github.exhaust_quota("POST", "/graphql", 50)
    assert forge.issue(1) == issue
    assert clock.waits == [31, 51]


@pytest.mark.parametrize(("status", "seconds", "waited"), [(403, 7, 7), (429, 7, 7), (403, None, 60)])
def test_the_secondary_limit_is_waited_out_for_a_write(github, forge, clock, issue, status, seconds, waited):
    github.throttle("POST", "/comments", seconds, status=status)
    forge.comment(issue, "status", "Planning")
    assert clock.waits == [waited]
    assert len(github.items[1].comments) == 1


def test_a_long_limit_says_when_it_lifts_instead_of_waiting(github, forge, clock):
    github.exhaust_quota("GET", "/repos", 1800)
    with pytest.raises(Unavailable) as caught:
        forge.default_branch()
    assert clock.waits == []
    assert caught.value.until.timestamp() == clock.time + 1801
    assert f"{caught.value.until:%H:%M}" in caught.value.remedy


def test_an_outage_is_retried_a_bounded_number_of_times(github, forge, clock):
    github.fail("GET", "/repos", DROP)
    assert forge.default_branch() == "trunk"
    github.fail("GET", "/repos", 503, times=math.inf, body=b"<html>")
    with pytest.raises(Unavailable, match="503"):
        forge.can_write("writer")
    assert clock.waits == [1, 1, 2, 4]


@pytest.mark.parametrize("status", [502, DROP])
@pytest.mark.parametrize("lands", [True, False])
def test_a_retry_never_doubles_a_comment(github, forge, issue, status, lands):
    github.fail("POST", "/comments", status, lands=lands)
    assert forge.comment(issue, "status", "Planning").own
    assert len(github.items[1].comments) == 1


def test_a_run_of_writes_is_slowed(forge, clock, issue):
    for number in range(21):
        forge.comment(issue, "status", str(number))
    assert clock.waits == [20]


def test_a_dispatch_starts_one_job_even_if_its_answer_is_lost(github, forge):
    with pytest.raises(NotFound):
        forge.dispatch("vibe.yml", "trunk", {})
    github.admin.push("trunk", {".github/workflows/vibe.yml": "on: workflow_dispatch\n"})
    forge.dispatch("vibe.yml", "trunk", {"task": "1"})
    github.fail("POST", "/dispatches", lands=True)
    with pytest.raises(Unconfirmed):
        forge.dispatch("vibe.yml", "trunk", {"task": "2"})
    assert [event.payload["inputs"] for event in github.dispatches] == [{"task": "1"}, {"task": "2"}]


def test_a_revoked_token_is_not_mistaken_for_a_lack_of_access(github, forge):
    github.revoke()
    with pytest.raises(TokenRejected):
        forge.can_write("writer")
    assert len(github.requests) == 1


def test_a_missing_permission_is_named(github, forge, issue):
    github.permissions["issues"] = "read"
    with pytest.raises(Forbidden, match="issues=write"):
        forge.comment(issue, "status", "Planning")
    del github.permissions["issues"]
    with pytest.raises(Forbidden, match="permissions"):
        forge.issue(1)


def test_a_token_that_the_server_quotes_is_masked(github, forge):
    github.fail("GET", "/repos", 400, body={"message": f"Bad header: {github.token}"})
    with pytest.raises(ForgeError, match=r"Bad header: \*\*\*"):
        forge.default_branch()


def test_a_malformed_token_is_not_quoted(github, forge_as):
    with pytest.raises(ConfigError) as caught:
        forge_as(f"{github.token}\nmore")
    assert github.token not in str(caught.value)


def test_a_sign_in_page_is_an_error_with_a_remedy(github, forge):
    github.fail("GET", "/repos", 200, body=b"<html>Sign in</html>")
    with pytest.raises(ForgeError, match="GITHUB_API_URL"):
        forge.default_branch()


def test_a_renamed_repository_is_followed(github):
    github.fail(
        "GET", "/repos/example/old$", 301, headers={"Location": f"{github.api_url}/repos/example/project"}
    )
    forge = GitHub(Api(locate(github.env()).but(name="old"), github.token))
    assert forge.default_branch() == "trunk"
    forge.close()


def test_a_next_page_on_another_host_is_not_fetched():
    hosts = []

    def answer(request):
        hosts.append(request.url.host)
        return httpx.Response(200, json=[], headers={"Link": '<https://elsewhere.invalid/2>; rel="next"'})

    api = Api(
        locate({"GITHUB_REPOSITORY": "example/project"}), "made-up", transport=httpx.MockTransport(answer)
    )
    with pytest.raises(ForgeError, match=r"elsewhere\.invalid"):
        GitHub(api).labelled("vibe")
    assert hosts == ["api.github.com"]
