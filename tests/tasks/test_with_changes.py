"""`vibe run --with-changes`, and landing the result in the checkout that the work came from."""

import pytest

from tests.support.edits import everything, is_stored, lines, status

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def begun(scratch, make=None, **config):
    """The user has changed line 1 and begun a new file. The agent changes both again."""
    scratch.agent.script(hello={"sh": "sed -i.old 's/^half/whole/' a && rm a.old && echo finished >> draft"})
    repo = (make or scratch.repo)({"a": lines(), "gone": "gone\n"}, **config)
    repo.write({"a": lines(l1="half"), "draft": "begun\n"})
    return repo


def test_every_kind_of_work_is_taken_and_then_replaced_by_the_merge(scratch, agent):
    repo = begun(scratch, validate=["! grep -q half a"])
    repo.write({".git/info/exclude": "*.log\n", "x.log": "", "env/pyvenv.cfg": "", "staged": "one\n"})
    repo.git("add", "staged")
    repo.write({"staged": "two\n"})
    (repo.path / "gone").unlink()
    before = everything(repo)

    report = repo.run("--with-changes")

    assert everything(repo) == before
    assert report["warnings"] == []
    assert repo.code_files("vibe/t") == ["a", "draft", "staged"]
    assert all("half-done work" in agent.prompts(role)[0] for role in ("planner", "coder", "reviewer"))
    assert "+begun" in agent.prompts("reviewer")[0]

    repo.vibe("merge", "t")

    assert status(repo) == {"env/": "??"}
    assert (repo.path / "a").read_text() == lines(l1="whole")
    assert repo.show("trunk", "staged") == "two"


def test_edits_made_since_stay_uncommitted_on_a_moved_base(scratch):
    repo = begun(scratch)
    repo.run("--with-changes")
    repo.git("stash", "--quiet")
    repo.commit({"a": lines(l10="moved")})
    repo.git("stash", "pop", "--quiet")
    repo.write({"a": lines(l1="half", l10="moved", l20="since")})
    repo.git("add", "a")
    repo.git("gc", "--quiet", "--prune=now")

    repo.vibe("merge", "t")

    assert repo.show("trunk", "a") + "\n" == lines(l1="whole", l10="moved")
    assert (repo.path / "a").read_text() == lines(l1="whole", l10="moved", l20="since")
    assert status(repo) == {"a": ".M"}


def test_a_later_edit_that_conflicts_has_a_way_out(scratch):
    repo = begun(scratch)
    repo.run("--with-changes")
    repo.write({"a": lines(l1="rethought")})
    before = everything(repo)

    assert "vibe apply t --markers" in repo.report("merge", "t", code=1)["reason"]
    assert everything(repo) == before

    assert repo.report("apply", "t", "--markers", code=1)["conflicts"] == ["a"]
    repo.write({"a": lines(l1="resolved")})
    repo.vibe("merge", "t")

    assert (repo.path / "a").read_text() == lines(l1="resolved")
    assert status(repo) == {"a": ".M"}


def test_the_work_may_be_committed_in_the_meantime(scratch):
    repo = begun(scratch)
    repo.run("--with-changes")
    repo.commit({"a": lines(l1="half", l20="more"), "draft": "begun\n"})

    repo.vibe("merge", "t")

    assert (repo.path / "a").read_text() == lines(l1="whole", l20="more")
    assert (repo.path / "draft").read_text() == "begun\nfinished\n"


def test_it_survives_another_clone_and_a_restart(scratch):
    repo = begun(scratch, scratch.shared)
    repo.run("--with-changes", "--push", "--queue")
    other = scratch.clone("other")
    other.vibe("resume", "t")
    other.vibe("restart", "t", "validate")

    repo.vibe("merge", "t")

    assert scratch.origin.show("trunk", "draft") == "begun\nfinished"
    assert repo.git("rev-parse", "trunk") == scratch.origin.git("rev-parse", "trunk")
    assert status(repo) == {}


def test_the_work_goes_through_filters_both_ways(scratch):
    repo = begun(scratch)
    for direction in ("clean", "smudge"):
        repo.git("config", f"filter.rot.{direction}", "tr a-z n-za-m")
    repo.commit({".gitattributes": "draft filter=rot\n"})
    repo.run("--with-changes")

    repo.vibe("apply", "t")

    assert repo.show("vibe/t", "draft") == "ortha\nsvavfurq"
    assert (repo.path / "draft").read_text() == "begun\nfinished\n"


def test_a_secret_is_refused_before_anything_is_stored(scratch, agent):
    repo = begun(scratch)
    repo.write({"settings.py": f"TOKEN={TOKEN}\n"})

    refusal = repo.run("--with-changes", code=2)

    assert refusal["code"] == "secret"
    assert TOKEN not in refusal["error"]
    assert repo.git("for-each-ref", "refs/heads/vibe") == ""
    assert agent.calls == []
    assert not is_stored(repo, "settings.py")


def test_untracked_credentials_and_what_the_checks_write_stay_out_unless_staged(scratch):
    repo = begun(scratch, validate=["echo ran > junit.xml; echo ran > result.txt"])
    repo.write({".env": "DB=hunter2\n", "key.pem": "sample\n", "junit.xml": "old\n", "result.txt": "meant\n"})
    repo.git("add", "key.pem", "result.txt")

    told = repo.vibe("run", "Finish it", "--id", "t", "--complexity", "trivial", "--with-changes").err

    assert repo.code_files("vibe/t") == ["a", "draft", "gone", "key.pem", "result.txt"]
    assert ".env" in told
    assert not is_stored(repo, ".env")


def test_apply_and_merge_store_no_edit_to_other_files(scratch):
    repo = begun(scratch)
    repo.run("--with-changes")
    repo.write({"gone": f"TOKEN={TOKEN}\n"})

    assert "other commits or edits" in str(repo.report("apply", "t")["unverified"])
    repo.vibe("merge", "t")

    assert status(repo) == {"gone": ".M"}
    assert not is_stored(repo, "gone")


def test_a_protected_path_is_left_out_for_that_reason(scratch):
    repo = begun(scratch)
    repo.write({".github/workflows/ci.yml": "on: push\n"})

    told = repo.vibe("run", "Finish", "--id", "t", "--with-changes", "--queue").err

    assert "Left out of the task: .github/workflows/ci.yml. A task cannot change a protected path." in told
    assert "submodule" not in told
    assert repo.code_files("vibe/t") == ["a", "draft", "gone"]
