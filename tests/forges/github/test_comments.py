import pytest

from vibegit.forges.body import marked
from vibegit.forges.commands import commands
from vibegit.forges.escape import escape
from vibegit.forges.records import RemarkKind, Verdict


def test_all_remarks_come_as_one_list_in_order(github, forge, issue, pull):
    github.page_size = 1
    github.reader.comment(pull.number, "a")
    github.maintainer.comment(issue.number, "b")
    github.maintainer.review(
        pull.number, "request_changes", "c", inline=[("app.py", 2, "d"), ("app.py", 1, "e")]
    )
    github.outsider.comment(issue.number, "f")
    remarks = forge.remarks(issue, pull)
    assert [(remark.body, remark.kind, remark.author) for remark in remarks] == [
        ("a", RemarkKind.PULL_COMMENT, "reader"),
        ("b", RemarkKind.ISSUE_COMMENT, "maintainer"),
        ("c", RemarkKind.REVIEW, "maintainer"),
        ("d", RemarkKind.INLINE, "maintainer"),
        ("e", RemarkKind.INLINE, "maintainer"),
        ("f", RemarkKind.ISSUE_COMMENT, "outsider"),
    ]
    review, inline = remarks[2:4]
    assert review.verdict == Verdict.CHANGES_REQUESTED
    assert review.commit == pull.head
    assert inline.path == "app.py"
    assert inline.line == 2
    assert inline.review == review.id
    assert inline.commit == pull.head


def test_a_long_thread_is_read_whole_and_keeps_its_line_when_outdated(github, forge, pull):
    github.page_size = 2
    first = github.maintainer.comment_inline(pull.number, "app.py", 2, "0")
    for number in "1234":
        github.writer.reply(first.id, number)
    github.writer.push("vibe/1", {"app.py": "other\n"})
    inline = [remark for remark in forge.remarks(None, pull) if remark.kind is RemarkKind.INLINE]
    assert [remark.body for remark in inline] == list("01234")
    assert {(remark.thread, remark.line) for remark in inline} == {(inline[0].thread, 2)}


def test_the_token_owners_unsent_review_is_no_remark(github, forge_as, pull):
    github.maintainer.review(pull.number, "pending", "/vibe approve", inline=[("app.py", 1, "/vibe approve")])
    assert forge_as(github.token_for("maintainer")).remarks(None, pull) == ()


def test_an_edit_names_its_editor(github, forge, issue):
    github.writer.edit_remark(github.reader.comment(1, "old").id, "new")
    github.reader.comment(1, "untouched")
    edited, untouched = forge.remarks(issue, None)
    assert edited.author == "reader"
    assert edited.body == "new"
    assert edited.edited_by == "writer"
    assert edited.edited_at > edited.at
    assert untouched.edited_by is None
    assert untouched.edited_at is None


@pytest.mark.parametrize("login", ["github-actions[bot]", "helper[bot]", "maintainer"])
def test_vibe_knows_its_own_comments_with_any_token(github, forge_as, issue, login):
    forge = forge_as(github.token_for(login))
    posted = forge.comment(issue, "status", escape("The model wrote:\n/vibe approve"))
    github.maintainer.comment(1, "/vibe cancel")
    github.outsider.comment(1, marked("status", "forged"))
    own, typed, forged = forge.remarks(issue, None)
    assert own == posted
    assert own.own
    assert not typed.own
    assert not forged.own
    assert commands(own.body) == ()
    assert not github.sent("GET", "/user$")


def test_a_comment_deleted_just_before_its_edit_is_posted_again(github, forge, pull):
    forge.comment(pull, "status", "Planning")
    comments = github.items[pull.number].comments
    github.before("PATCH", "/comments", lambda: github.maintainer.delete_comment(comments[0].id))
    forge.comment(pull, "status", "Building")
    assert [remark.body for remark in comments] == [marked("status", "Building")]


def test_a_huge_comment_is_shortened_with_its_marker_and_a_link(github, forge, issue):
    link = forge.file_url("vibe/1", "docs/a spec.md")
    forge.comment(issue, "spec", "```\n" + "line\n" * 60_000 + "```", link)
    (remark,) = forge.remarks(issue, None)
    assert remark.mark == "spec"
    assert "line\n```\n" in remark.body
    assert remark.body.endswith(f"({github.url}/example/project/blob/vibe/1/docs/a%20spec.md).")


def test_a_thread_that_is_gone_gets_its_reply_in_the_conversation(github, forge, pull):
    github.writer.comment_inline(pull.number, "app.py", 1, "Why?")
    asked = forge.remarks(None, pull)[-1]
    github.pulls[0].inline.clear()
    assert forge.reply(pull, asked, "answer", "So.").body == marked("answer", "So.")
    forge.resolve(pull, asked.thread)
    assert len(github.pulls[0].comments) == 1
