"""What the tools say for live progress."""

from tests.support.model_server import use


def test_each_tool_says_what_it_works_on_in_one_short_redacted_line(rig, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-secret-0123456789")
    calls = [
        use("write", path="src/a.py", content="a"),
        use("edit", path="src/a.py", old_string="a", new_string="b"),
        use("read", path="src/a.py"),
        use("search", glob="*.py"),
        use("shell", command=f"true\n: {'x' * 40} made-up-secret-0123456789 and more"),
    ]
    said = []
    rig.serve(calls, "Done.").ask(doing=said.append)

    assert [words for words in said if words.split()[0] in {call.name for call in calls}] == [
        "write src/a.py",
        "edit src/a.py",
        "read src/a.py",
        "search *.py",
        f"shell true : {'x' * 40} [reda…",
    ]
