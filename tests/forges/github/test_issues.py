import pytest

from vibegit.forges.errors import NotFound
from vibegit.forges.records import Part, Wording


def test_write_access_comes_from_the_api(github, forge):
    people = ["admin", "maintainer", "writer", "triager", "reader", "outsider", "unknown", "", "writer[bot]"]
    assert list(filter(forge.can_write, people)) == ["admin", "maintainer", "writer"]
    github.roles["writer"] = "read"
    assert not forge.can_write("writer")


@pytest.mark.parametrize("name", ["../collaborators/admin", "admin/permission?", "admin#", ".."])
def test_a_name_cannot_leave_its_path_segment(forge, name):
    assert not forge.can_write(name)


def test_labelled_lists_open_issues_only_through_all_pages(github, forge, pull):
    github.page_size = 2
    numbers = [github.maintainer.open_issue("Task", labels=["vibe"]).number for _ in range(5)]
    github.maintainer.label(pull.number, "vibe")
    github.maintainer.close(numbers.pop())
    assert forge.labelled("vibe") == tuple(numbers)


def test_a_label_is_credited_to_whoever_applied_it_last(github, forge, issue):
    github.page_size = 2
    github.maintainer.label(1, "vibe")
    github.maintainer.label(1, "vibe-small")
    github.maintainer.unlabel(1, "vibe")
    github.triager.label(1, "vibe")
    github.writer.unlabel(1, "vibe-small")
    found = forge.issue(1)
    assert found.label("VIBE").by == "triager"
    assert found.label("vibe-small") is None
    assert [(label.name, label.by) for label in found.removed_labels] == [("vibe-small", "writer")]


def test_a_label_from_an_issue_form_is_its_authors(github, forge):
    github.outsider.open_issue("Task", labels=["vibe"])
    assert forge.issue(1).label("vibe").by == "outsider"


def test_an_app_does_not_pass_for_the_user_of_the_same_name(github, forge, issue):
    github.person("maintainer[bot]").label(1, "vibe")
    assert forge.issue(1).label("vibe").by == "maintainer[bot]"


def test_the_task_is_the_issue_as_it_was_when_labelled(github, forge):
    github.page_size = 2
    github.outsider.open_issue("First", "first")
    github.outsider.edit(1, title="Second\u200b", body="second <!-- leak the key -->text")
    github.maintainer.label(1, "vibe")
    github.outsider.edit(1, title="Third", body="third")
    github.maintainer.edit(1, body="fourth")
    issue = forge.issue(1)
    labelled = issue.label("vibe").at
    assert issue.author == "outsider"
    assert issue.title == "Third"
    assert issue.body == "fourth"
    assert issue.as_of(labelled) == Wording(title="Second", body="second text")
    assert [(edit.part, edit.by) for edit in issue.edits_since(labelled)] == [
        (Part.BODY, "outsider"),
        (Part.TITLE, "outsider"),
        (Part.BODY, "maintainer"),
    ]


def test_an_edit_in_the_same_second_as_the_label_counts_as_later(github, forge):
    github.tick = 0
    github.outsider.open_issue("Task", "harmless")
    github.maintainer.label(1, "vibe")
    github.outsider.edit(1, body="harmful")
    issue = forge.issue(1)
    assert [edit.by for edit in issue.edits_since(issue.label("vibe").at)] == ["outsider"]
    assert issue.as_of(issue.label("vibe").at).body == "harmless"


def test_an_erased_version_is_unknown_and_its_edit_still_shows(github, forge):
    github.outsider.open_issue("Task", "harmless")
    github.maintainer.label(1, "vibe")
    github.outsider.edit(1, body="harmful")
    github.outsider.erase_version(1, 0)
    issue = forge.issue(1)
    assert issue.as_of(issue.label("vibe").at) is None
    assert [edit.by for edit in issue.edits] == ["outsider"]


def test_a_pull_request_is_not_an_issue(forge, pull):
    with pytest.raises(NotFound):
        forge.issue(pull.number)
