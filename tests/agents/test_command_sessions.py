"""A `command` provider's folder for its own conversation."""

from pathlib import Path

REMEMBER = 'echo remembered > "$VIBE_SESSION_DIR/memory"'
RECALL = 'cat "$VIBE_SESSION_DIR/memory" > recalled.txt || true'


def killed_coder(scratch):
    agent = scratch.agent
    hang = f"{REMEMBER}; touch {agent.folder}/wrote; sleep 60"
    agent.script(coder=[{"sh": hang}, {"sh": RECALL}])
    repo = scratch.repo()
    started = repo.start("run", "Add a greeting", "--id", "t", "--complexity", "simple")
    agent.wait("wrote")
    started.kill()
    return repo


def test_the_folder_outlasts_a_kill_and_goes_with_its_call(scratch):
    repo = killed_coder(scratch)

    repo.vibe("resume", "t")

    assert repo.show("vibe/t", "recalled.txt") == "remembered"
    folders = {call["role"]: Path(call["env"]["VIBE_SESSION_DIR"]) for call in scratch.agent.calls}
    assert len(set(folders.values())) == len(folders)
    assert not [folder for folder in folders.values() if folder.exists()]


def test_another_model_gets_an_empty_folder(scratch):
    repo = killed_coder(scratch)

    repo.vibe("resume", "t", "--model", "script/other")

    assert repo.show("vibe/t", "recalled.txt") == ""
