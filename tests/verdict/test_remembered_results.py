"""A remembered result does not outlast what its commands were given."""

import json

import pytest

pytestmark = pytest.mark.slow


def test_the_base_is_tried_again_when_a_passed_variable_changes(scratch):
    repo = scratch.repo(validate=['test "$MODE" = good'], security={"pass_env": ["MODE"]})

    assert "base is red" in str(
        repo.run("--until", "assess", task="a", env={"MODE": "bad"}, code=None)["warnings"]
    )
    assert repo.run("--until", "assess", task="b", env={"MODE": "good"}, code=None)["warnings"] == []


def test_a_merge_validates_again_with_other_services_and_a_given_message_raises_the_format(scratch):
    def commands(word):
        service = {
            "run": f'echo {word} > "$VIBE_SERVICES_DIR/said"',
            "ready": 'test -s "$VIBE_SERVICES_DIR/said"',
        }
        return {
            "validate": ['test ! -e hello.txt || grep good "$VIBE_SERVICES_DIR/said"'],
            "services": [service],
        }

    def stored_format():
        return json.loads(repo.show("vibe/t", ".vibe/tasks/t/run.json"))["format"]

    repo = scratch.repo(commands=commands("good"))
    repo.run(profile="trivial")
    assert stored_format() == 1
    repo.configure(commands=commands("bad"))

    assert "Validation is red" in repo.report("merge", "t", "-m", "Mine", code=1)["reason"]
    assert stored_format() == 2
