"""The engine runs each criterion's command itself, and says only what it saw."""

import base64
import json
import shutil

import pytest

from tests.support.model_server import ModelServer

PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_old.py": "import calc\n\n\ndef test_zero():\n    assert calc.add(1, 0) == 1\n\n\ntest_zero()\n",
}
FIX = {"calc.py": "def add(a, b):\n    return a + b\n"}
REAL_TEST = {"tests/test_add.py": "import calc\nassert calc.add(1, 2) == 3\n"}
COMMAND = "PYTHONPATH=. python -BS tests/test_add.py"
SPEC = {"answer": {"summary": "Mend add.", "acceptance": ["1 + 2 is 3."]}}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


def verdict(verdict="passed", command=COMMAND, criterion="1 + 2 is 3"):
    return {"answer": {"verdict": verdict, "criteria": [{"criterion": criterion, "command": command}]}}


@pytest.fixture
def run(scratch, agent):
    def run(files, verifier=None, *options, code=0, **config):
        agent.script(gatherer=SPEC, writer=SPEC, hello=files, verifier=verifier or verdict())
        repo = scratch.shared(PROJECT, **config)
        return repo, repo.run("--merge", *options, profile="standard", code=code)

    return run


def statuses(report):
    return [proof["status"] for proof in report["evidence"]["criteria"]]


def test_a_real_fix_with_a_real_test_is_proven_and_any_clone_can_check_that(scratch, agent, run):
    repo, report = run({"write": FIX | REAL_TEST}, None, "--push")

    assert report["status"] == "done"
    assert statuses(report) == ["proven"]
    assert "| 1 | 1 + 2 is 3. |" in repo.stored("evidence.md")
    calls = len(agent.calls)
    assert "holds. Criteria proven: 1 of 1" in scratch.clone("other", "--depth=1").vibe("verify", "t").out
    assert len(agent.calls) == calls


def test_a_test_that_asserts_nothing_is_passing_before_too(run):
    _, report = run({"write": FIX | {"tests/test_add.py": "import calc\n"}})

    assert statuses(report) == ["passing before too"]


@pytest.mark.parametrize("answer", [{"answer": {"verdict": "passed"}}, verdict(command="no-such-runner")])
def test_a_criterion_with_no_test_gets_one_fix_and_then_a_flag(agent, run, answer):
    _, report = run({"write": FIX}, answer)

    assert report["status"] == "ready"
    assert statuses(report) == ["unproven"]
    assert agent.roles.count("fixer") == 1
    assert "Unproven: 1 + 2 is 3." in agent.prompts("fixer")[0]
    assert report["flags"] == ["Coverage is incomplete. No passing command shows: 1 + 2 is 3."]


def test_a_verdict_of_passed_does_not_outweigh_a_failing_command(agent, run):
    agent.script(fixer={"write": FIX})

    _, report = run({"write": REAL_TEST})

    assert "AssertionError" in agent.prompts("fixer")[0]
    assert report["status"] == "done"
    assert statuses(report) == ["proven"]


def test_a_change_that_deletes_a_test_is_reported_and_never_merges_by_itself(run):
    _, report = run({"write": FIX | REAL_TEST | {"tests/test_old.py": "import calc\n"}})

    assert report["status"] == "ready"
    assert report["flags"] == [
        "The change deletes tests, or keeps them from running: tests/test_old.py: test_zero."
    ]
    assert report["evidence"]["tests"]["deleted"] == ["tests/test_old.py: test_zero"]


def test_needs_human_blocks_the_run(run):
    _, report = run({"write": FIX}, verdict("needs human"), code=3)

    assert report["status"] == "blocked"
    assert report["phase"] == "verify"
    assert report["evidence"] is None


def test_verify_fails_for_changed_code_and_for_a_record_that_claims_too_much(run):
    repo, _ = run({"write": FIX | {"tests/test_add.py": ""}}, validate=())
    forged = repo.stored("evidence.json").replace("passing before too", "proven")
    repo.commit_on("vibe/t", {".vibe/tasks/t/evidence.json": forged})
    assert "recorded as proven, and is passing before too" in repo.report("verify", "t", code=1)["faults"][0]

    repo.commit_on("vibe/t", {"calc.py": ""})

    assert "no longer the code that was checked" in repo.vibe("verify", "t", code=1).out
    assert repo.report("status", "t")["evidence"] is None


def test_a_kill_while_the_evidence_runs_does_not_have_the_verifier_paid_again(scratch, agent):
    once = f"[ -e {agent.folder}/running ] || {{ touch {agent.folder}/running; sleep 600; }}"
    agent.script(verifier=verdict(command=once, criterion="1"))
    repo = scratch.repo()
    running = repo.start("run", "Greet", "--id", "t", "--complexity", "standard")
    agent.wait("running")
    running.kill()

    assert repo.report("resume", "t")["status"] == "ready"
    assert agent.roles.count("verifier") == 1


def run_with_mockup(scratch, screenshot, files, sandbox="off"):
    """Runs a task with a mockup. Returns its report, and the images in each of the verifier's requests."""
    (scratch.folder / "mock up.png").write_bytes(PNG)
    with ModelServer(lambda _: verdict("mockup_mismatch", "ls hello.txt", "1")["answer"]) as server:
        repo = scratch.repo(
            files,
            commands={"screenshot": [screenshot]},
            providers={"eyes": {"kind": "anthropic", "base_url": server.url}},
            phases={"verify": {"model": "eyes/model"}},
            security={"sandbox": sandbox},
        )
        report = repo.run("--attach", scratch.folder / "mock up.png", profile="standard")
    blocks = (request.body["messages"][0]["content"] for request in server.requests)
    return report, [
        [base64.b64decode(block["source"]["data"]) for block in sent if block["type"] == "image"]
        for sent in blocks
    ]


def test_a_mockup_and_its_screenshot_reach_the_verifier_and_a_mismatch_gets_one_fix_then_a_flag(
    scratch, agent
):
    shot = PNG + b"shot"

    report, images = run_with_mockup(scratch, "cp page.png $VIBE_SCREENSHOTS", {"page.png": shot})

    assert images == [[PNG, shot], [PNG, shot]]
    assert agent.roles.count("fixer") == 1
    assert "differs from the mockup" in report["flags"][0]
    assert ".vibe/tasks/t/attachments/01-mock-up.png" in agent.prompts("coder")[0]


@pytest.mark.optin
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_screenshot_by_headless_chromium_reaches_the_model_as_an_image(scratch):
    command = (
        "chromium --headless --disable-gpu --disable-background-networking --disable-component-update"
        ' $([ "$(id -u)" = 0 ] && echo --no-sandbox) --window-size=640,480'
        ' --screenshot="$VIBE_SCREENSHOTS/page.png" "file://$PWD/index.html"'
    )

    _, images = run_with_mockup(scratch, command, {"index.html": "<h1>Hello</h1>"}, sandbox="required")

    width = int.from_bytes(images[0][1][16:20])
    assert images[0][1][:4] == b"\x89PNG"
    assert width == 640


def test_a_screenshot_that_cannot_be_taken_blocks_the_run(scratch, agent):
    repo = scratch.repo(
        commands={"screenshot": ["ln -s $PWD/mock.png $VIBE_SCREENSHOTS"]}, files={"mock.png": PNG}
    )

    report = repo.run("--attach", "mock.png", profile="standard", code=3)

    assert "left no image" in report["reason"]
    assert "verifier" not in agent.roles


def test_an_attachment_that_is_neither_text_nor_an_image_is_refused(scratch):
    repo = scratch.repo()
    repo.write({"plan.pdf": b"%PDF\0\xff"})

    assert (
        "plan.pdf is no PNG, JPEG, GIF or WebP"
        in repo.vibe("run", "Greet", "--attach", "plan.pdf", code=2).err
    )


def test_text_is_attached_as_text(scratch, agent):
    repo = scratch.repo()
    repo.write({"notes.txt": "\ufeffUse a comma.\r\n"})

    repo.run("--attach", "notes.txt", "--until", "spec")

    assert "01-notes.txt:\nUse a comma.\n</attachments>" in agent.prompts("gatherer")[0]
    assert json.loads(repo.stored("task.json"))["text"] == "Add a greeting"
