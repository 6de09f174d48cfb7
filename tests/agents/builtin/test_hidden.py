"""Lines with hidden values can be moved and edited, and the mark never takes a value's place."""

import pytest

from tests.process.test_secrets import PEM
from tests.support.model_server import use

KEY, OTHER = "AIza" + "aB3_-" * 7, "AIza" + "cD4_-" * 7
TWO = f"dev:\n  key: {KEY}\nprod:\n  key: {OTHER}\n"


def after(rig, *calls):
    """What the model is told after the last call."""
    rig.serve(list(calls), "Done.").ask()
    assert KEY not in str(rig.requests[-1].body)
    return rig.requests[-1].last


@pytest.mark.parametrize("line", ["export const mapsKey = '{}';\n", 'MAPS_KEY="{}"\n'])
def test_a_value_goes_with_its_name_to_another_file(rig, line):
    rig.put("app.js", f"const mapsKey = '{KEY}';\nconst otherKey = '{OTHER}';\n")
    after(rig, use("read", path="app.js"), use("write", path="new", content=line.format("[redacted]")))
    assert (rig.worktree / "new").read_text() == line.format(KEY)


def test_a_file_that_is_written_anew_keeps_each_value(rig):
    path = rig.put("a.yml", TWO)
    after(
        rig, use("write", path="a.yml", content="dev:\n  key: [redacted]\nprod:\n  key: [redacted]\nx: 1\n")
    )
    assert path.read_text() == TWO + "x: 1\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("prod:\n  key: [redacted]", "prod:\n  maps: [redacted]"),
        ("prod:\nkey: [redacted]", "prod:\nmaps: [redacted]"),
    ],
    ids=["exact", "loose"],
)
def test_an_edit_renames_a_hidden_value(rig, old, new):
    path = rig.put("a.yml", TWO)
    after(rig, use("edit", path="a.yml", old_string=old, new_string=new))
    assert path.read_text() == f"dev:\n  key: {KEY}\nprod:\n  maps: {OTHER}\n"


def test_a_private_key_is_moved_whole(rig):
    rig.put("a.py", f'CERT = """{PEM}"""\n')
    marks = "\n".join(["[redacted]"] * 6)
    after(rig, use("read", path="a.py"), use("write", path="b.py", content=f'cert = """{marks}"""\n'))
    assert (rig.worktree / "b.py").read_text() == f'cert = """{PEM}"""\n'


@pytest.mark.parametrize(
    "call",
    [
        use("write", path="a.yml", content="prod:\n  key: [redacted]\ndev:\n  key: [redacted]\n"),
        use("edit", path="a.yml", old_string="key: [redacted]", new_string="k: [redacted]", replace_all=True),
    ],
    ids=["write", "edit"],
)
def test_a_mark_that_could_be_either_of_two_values_is_refused(rig, call):
    path = rig.put("a.yml", TWO)
    assert "nothing changed" in after(rig, call)
    assert path.read_text() == TWO


def test_a_value_is_not_put_where_it_would_be_shown(rig):
    path = rig.put("a", f"key = {KEY}\n")
    after(rig, use("edit", path="a", old_string=" = [redacted]", new_string="[redacted]"))
    assert path.read_text() == f"key = {KEY}\n"


@pytest.mark.parametrize("line", ["MASK = '[redacted]'", "key = '[redacted!]'"])
def test_code_that_means_the_word_gets_the_word(rig, line):
    path = rig.put("a", f"key = '{KEY}'\nend\n")
    after(rig, use("edit", path="a", old_string="end", new_string=line))
    assert path.read_text() == f"key = '{KEY}'\n{line.replace('!', '')}\n"


def test_a_command_that_holds_the_mark_gets_a_warning(rig):
    assert "is plain text" in after(rig, use("shell", command="echo 'key = [redacted]' > a"))


@pytest.mark.parametrize(
    "look", [use("read", path="prod"), use("shell", command="cat prod")], ids=["read", "cat"]
)
def test_a_value_of_the_same_name_from_another_file_is_not_mistaken_for_this_files(rig, look):
    path = rig.put("dev", f"key = {KEY}\n")
    rig.put("prod", f"key = {OTHER}\n")
    both = "[dev]\nkey = [redacted]\n[prod]\nkey = [redacted]\n"
    assert "nothing changed" in after(rig, look, use("write", path="dev", content=both))
    assert path.read_text() == f"key = {KEY}\n"
