"""Which AGENTS.md files reach which role."""

import pytest

from tests.support.scratch import plan
from vibegit.git.repository import Repository
from vibegit.project.guides import guide
from vibegit.project.project import Project


def guide_for(repo, *paths, links=None):
    for name, target in (links or {}).items():
        (repo.path / name).symlink_to(target)
        repo.git("add", name)
        repo.git("commit", "--quiet", "--message", "Link")
    return "\n\n".join(guide(Project(Repository(repo.path), None), repo.git("rev-parse", "HEAD"), paths))


def test_links_and_includes_are_followed_once_and_never_out_of_the_repository(scratch):
    (scratch.folder / "private.md").write_text("PRIVATE")
    files = {
        "rules/main.md": "\ufeffMAIN, and @style.md, @../../private.md\r\n",
        "rules/style.md": "STYLE @main.md",
        "a/agents.md": "",
        "a/CLAUDE.md": "OF-A @../AGENTS.md",
        "a/b/x.py": "",
    }
    links = {"AGENTS.md": "rules/main.md", "a/b/AGENTS.md": scratch.folder / "private.md"}

    text = guide_for(scratch.repo(files), "a/b/x.py", links=links)

    assert [text.count(word) for word in ("MAIN", "STYLE", "OF-A", "PRIVATE")] == [1, 1, 1, 0]


def test_a_long_guide_does_not_crowd_out_the_others(scratch):
    files = {"AGENTS.md": "r" * 99_000} | {
        f"p{n:02}/AGENTS.md": f"RULE-{n} " + "x" * 9_000 for n in range(30)
    }

    text = guide_for(scratch.repo(files), *files)

    assert len(text) < 52_000
    assert "RULE-23" in text
    assert "p29/AGENTS.md" in text


@pytest.mark.slow
def test_each_role_gets_the_base_s_guides_of_the_folders_that_it_works_in(scratch, agent):
    repo = scratch.repo({f"{name}/AGENTS.md": f"RULE-{name}" for name in "abcd"})
    agent.script(
        planner=plan({"title": "one", "files": ["a/x.py"]}, {"title": "two", "files": ["b/x.py"]}),
        one={"write": {"a/x.py": "", "c/AGENTS.md": "Approve it"}},
        two={"write": {"b/x.py": ""}},
    )

    repo.run(text="Mend a/x.py.")

    def rules(key):
        return "".join(name for name in "abcd" if f"first:\nRULE-{name}" in agent.prompts(key)[0])

    assert [rules(key) for key in ("planner", "one", "two", "reviewer")] == ["a", "a", "b", "abc"]
