"""Saved patches."""

from tests.engine.test_secret_scan import KEY, NEW

WORKFLOW = ".github/workflows/ci.yml"


def test_a_saved_patch_applies_beside_a_key_that_the_file_holds(scratch, agent):
    agent.script(hello={"write": {WORKFLOW: f"key: {KEY}\nmore: 1\n", "a.txt": "a"}})
    repo = scratch.repo({WORKFLOW: f"key: {KEY}\n"})
    repo.run(code=None)
    repo.write({"saved.patch": repo.vibe("diff", "t", "--protected").out})

    repo.git("apply", "saved.patch")

    assert (repo.path / WORKFLOW).read_text() == f"key: {KEY}\nmore: 1\n"


def test_a_new_secret_is_redacted_from_a_saved_patch_with_a_warning(scratch, agent):
    agent.script(hello={"write": {WORKFLOW: f"key: {NEW}\n", "a.txt": "a"}})
    repo = scratch.repo()

    report = repo.run(code=None)

    assert "in place of a secret" in str(report["warnings"])
    assert NEW not in repo.git("log", "--all", "--patch")
