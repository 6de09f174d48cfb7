"""Bad input gets one message and exit 2, before any spend and with nothing left behind."""

import pytest

from tests.support.scratch import Checkout

CONFIG = ".vibe/config.toml"


def refusal(repo, *arguments, **more):
    """The message of a command that must fail, and change nothing."""
    refs = repo.git("for-each-ref")
    worktrees = repo.git("worktree", "list")
    calls = repo.agent.calls
    ran = repo.vibe(*arguments, code=2, **more)
    assert repo.git("for-each-ref") == refs
    assert repo.git("worktree", "list") == worktrees
    assert repo.agent.calls == calls
    assert ran.out == ""
    return ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "The task is empty"),
        (["run", " \n"], "The task is empty"),
        (["run", "Greet", "--base", "trunc"], "trunc does not exist. Did you mean trunk?"),
        (["run", "Greet", "--base=--upload-pack=x"], "cannot be the name of a branch"),
        (["run", "Greet", "--id", "../x"], "cannot be a task's id"),
        (["run", "Greet", "--id", "a.lock"], "cannot be a task's id"),
        (["run", "Greet", "--complexity", "huge"], "'trivial', 'simple', 'standard' or 'complex'"),
        (["run", "Greet", "--until", "biuld"], "Did you mean build?"),
        (["run", "Greet", "--flow", "defualt"], "Did you mean default?"),
        (["run", "Greet", "--tag", "smal"], "Did you mean small?"),
        (["run", "Greet", "--model", "gpt-5.5"], "Write PROVIDER/MODEL"),
        (["run", "Greet", "--model", "anthropic"], "Set the variable ANTHROPIC_API_KEY"),
        (["run", "Greet", "--push"], "needs a remote called origin"),
        (["run", "-f", "absent.md"], "absent.md cannot be read"),
        (["run", "-f", "/dev/zero"], "over the limit of 1 MB"),
        (["status", "nope"], "There is no task nope"),
        (["resume", "*"], "There is no task"),
    ],
)
def test_wrong_arguments(scratch, arguments, message):
    assert message in refusal(scratch.repo(), *arguments)


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        (CONFIG, "", "set ANTHROPIC_API_KEY"),
        (
            CONFIG,
            "[pipeline]\nmax_qa_round = 1",
            "unknown key pipeline.max_qa_round. Did you mean max_qa_rounds?",
        ),
        (CONFIG, "[commands]\nvalidat = []", "Did you mean validate?"),
        (CONFIG, '[pipeline]\nmodel = "x"', "It belongs at the top"),
        (CONFIG, 'thinking = "low"', "It belongs in [phases.NAME]"),
        (CONFIG, "auto_merge = true", "It belongs in [pipeline]"),
        (CONFIG, '[providers.x]\nkind = "command"\ncomand = []', "Did you mean command?"),
        (
            CONFIG,
            '[pipeline]\nmerge_method = "rebase"',
            "pipeline.merge_method: Input should be 'squash' or 'merge'",
        ),
        (CONFIG, "[pipeline]\nmax_parallel_subtasks = 0", "greater than 0"),
        (CONFIG, '[commands]\nvalidate = "pytest"', "commands.validate: Input should be a list"),
        (CONFIG, '[phases.biuld]\nthinking = "low"', "unknown key phases.biuld"),
        (CONFIG, "[security]\nprotected_paths = ['docs\\']", "security.protected_paths.0: 'docs"),
        (CONFIG, "model = ", "not valid TOML"),
        (CONFIG, 'model = "x"'.encode("utf-16"), "Save it with the encoding UTF-8"),
        (
            CONFIG,
            'model = "x"\n[providers.x]\nkind = "command"\ncommand = ["no-such-agent"]',
            "no-such-agent",
        ),
        (".vibe/agents/coder.toml", "max_step = 3", "agents/coder.toml: unknown key max_step"),
    ],
)
def test_wrong_settings(scratch, path, text, message):
    repo = scratch.repo()
    repo.write({path: text})

    assert message in refusal(repo, "run", "Greet")


def test_settings_for_a_phase_of_another_flow_get_a_warning(scratch):
    repo = scratch.repo(phases={"review": {"thinking": "low"}, "qa": {"thinking": "low"}})

    assert repo.vibe("run", "Fix a typo", "--dry-run").err.count("[phases.review] has no effect") == 1


def test_outside_a_repository_a_run_is_refused(scratch, agent):
    assert "not in a git repository" in Checkout(scratch.folder, agent).vibe("run", "Greet", code=2).err


def test_a_repository_needs_a_first_commit(scratch, agent):
    folder = Checkout(scratch.folder, agent)
    folder.git("init", "--quiet")

    assert "no commits yet" in refusal(folder, "run", "Greet")


def test_an_id_in_use_is_refused(scratch):
    repo = scratch.repo()
    repo.run("--queue", task="greet")

    assert "The id greet is in use" in refusal(repo, "run", "Greet", "--id", "greet")


def test_an_ambiguous_id_names_the_candidates(scratch):
    repo = scratch.repo()
    for task in ("greet-a", "greet-b"):
        repo.run("--queue", task=task)

    assert "could mean greet-a, greet-b" in refusal(repo, "status", "greet")


def test_a_detached_head_needs_a_base(scratch):
    repo = scratch.repo()
    repo.git("switch", "--quiet", "--detach")

    assert "--base BRANCH" in refusal(repo, "run", "Greet")


def test_a_branch_called_vibe_is_refused(scratch):
    repo = scratch.repo()
    repo.git("branch", "vibe")

    assert "Rename it" in refusal(repo, "run", "Greet")


def test_files_as_windows_saves_them_give_the_same_result(scratch):
    repo = scratch.repo(pipeline={"approvals": ["PLAN"]})
    config = (repo.path / CONFIG).read_text()
    task = "\ufeff\r\n# Grüße $(touch x) `y`\r\n\r\nSay them.\r\n"
    repo.write({CONFIG: "\ufeff" + config.replace("\n", "\r\n"), "task.md": task})

    report = repo.report("run", "-f", "task.md", code=3)
    piped = repo.report("run", "-f", "-", "--queue", stdin=task.encode())

    assert report["title"] == piped["title"] == "Grüße $(touch x) `y`"
    assert report["task_id"].startswith("grue-touch-x-y-")
    assert repo.vibe("show", piped["task_id"], "task").out == "# Grüße $(touch x) `y`\n\nSay them.\n"


def test_with_json_an_error_is_an_object_too(scratch):
    error = scratch.repo().report("status", "nope", code=2)

    assert error["code"] == "unknown_task"
    assert "nope" in error["error"]
