"""What the dashboard shows."""

import subprocess

from tests.support.scratch import plan

HOSTILE = "[red]x[/] [@click=app.quit]y[/] \x1b]0;title\x07 <!-- hidden --> [a](http://localhost/) &#x202e;"
SHOWN = r"[red]x[/] [@click=app.quit]y[/] \x1b]0;title\x07 <!-- hidden --> [a](http://localhost/) &#x202e;"


def test_each_tab_shows_its_document(scratch, agent, at_dashboard):
    repo = scratch.repo()
    proof = {"criterion": "hello.txt says hello.", "command": "grep hello hello.txt"}
    agent.script(
        reviewer={"answer": {"verdict": "approved", "summary": "Neatly done."}},
        verifier={"answer": {"verdict": "passed", "criteria": [proof]}},
    )
    repo.run(profile="standard")

    @at_dashboard(repo)
    async def _(person):
        await person.sees("spec → plan → build", "Subtasks 1/1")
        for text in (
            "verifier: 110 tokens",
            "It greets.",
            "1. hello",
            "Neatly done.",
            "grep hello",
            "+hello",
        ):
            assert text not in person.screen
            await person.press("right")
            await person.sees(text)
        await person.press("6")
        await person.sees("grep hello hello.txt", "proven")


def test_what_a_model_wrote_is_shown_as_text(scratch, agent, at_dashboard):
    repo = scratch.repo()
    spec = {"summary": HOSTILE, "requirements": ["r"], "acceptance": ["a"]}
    agent.script(gatherer={"answer": spec}, planner=plan(HOSTILE), coder={"write": {"a.txt": HOSTILE}})
    repo.run(text="[/bold] \x1b[2J")

    @at_dashboard(repo, (260, 40))
    async def _(person):
        for tab, beside in (
            ("1", "Subtasks"),
            ("2", "planner:"),
            ("3", "Requirements"),
            ("7", "+++ b/a.txt"),
        ):
            await person.press(tab)
            await person.sees(beside, SHOWN, r"[/bold] \x1b[2J")
            assert "\x1b" not in person.screen
            styles = [piece.style for line in person.app.main.pager.lines for piece in line if piece.style]
            assert not any(style.link or style.meta for style in styles)


def test_conflicts_damage_and_a_lost_remote_are_shown(scratch, agent, at_dashboard):
    repo = scratch.repo()
    agent.script(coder={"write": {"README.md": "Mine.\n"}})
    repo.run(profile="trivial")
    repo.run("--queue", task="broken")
    repo.commit_on("vibe/broken", {".vibe/tasks/broken/run.json": "{"})
    repo.git("remote", "add", "origin", scratch.folder / "gone")

    @at_dashboard(repo)
    async def _(person):
        await person.sees("● ready", "✗ damaged")
        assert "CONFLICT" not in person.screen
        repo.commit({"README.md": "Theirs.\n"})
        await person.sees("CONFLICT  Add a greeting", "It would conflict with trunk in README.md.")
        await person.press("3")
        await person.sees("Task t has no spec.")
        await person.press("down", "f")
        await person.sees("Task broken cannot be read", "does not appear")


def test_a_task_pushed_from_another_clone_appears(scratch, at_dashboard):
    repo = scratch.shared()
    scratch.clone("other").run("--queue", "--push", text="From elsewhere")

    @at_dashboard(repo)
    async def _(person):
        await person.sees("○ queued", "From elsewhere")


def test_any_of_a_thousand_tasks_can_be_reached(scratch, at_dashboard):
    repo = scratch.repo()
    repo.run("--queue")
    stream = "".join(
        f"commit refs/heads/vibe/n{number}\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
        f"from refs/heads/vibe/t^0\nR .vibe/tasks/t .vibe/tasks/n{number}\n\n"
        for number in range(999)
    )
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=repo.path, check=True)

    @at_dashboard(repo, (80, 24))
    async def _(person):
        await person.sees("1,000 tasks")
        await person.press("end")
        await person.sees("▌○ queued      t ", "vibe/t →")
        await person.press("slash")
        await person.enters("N777 queued")
        await person.sees("vibe/n777 →")
        await person.press("escape")
        await person.sees("▌○ queued      n777", " n778 ")
