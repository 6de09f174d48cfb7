"""What lands is what the agent made, and what cannot land is flagged and saved as a patch."""

import pytest

from tests.support.scratch import changes

SECRET = "made-up-9f8e7d6c5b4a3210"


def ignoring(scratch, rules, files=None, **config):
    """The rules come after the files, so those stay tracked."""
    repo = scratch.repo(files, **config)
    repo.commit({".gitignore": rules})
    return repo


def apply_patch(scratch, repo, *options):
    (scratch.folder / "patch").write_text(repo.vibe("diff", "t", "--protected").out)
    repo.git("apply", *options, scratch.folder / "patch")


@pytest.fixture
def with_library(scratch):
    library = scratch.repo({"data.txt": "one\n", "old.txt": "old\n"}, name="library")
    repo = scratch.repo()
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library.path, "lib")
    repo.git("commit", "--quiet", "--message", "Add the library")
    return repo


def test_a_force_added_file_lands_and_other_ignored_files_do_not(scratch, agent):
    agent.script(hello={"write": {"gen/keep.txt": "", "gen/litter.bin": ""}, "sh": "git add -f gen/keep.txt"})
    repo = ignoring(scratch, "gen/\n")

    assert repo.run("--merge")["status"] == "done"
    assert repo.code_files("trunk") == [".gitignore", "README.md", "gen/keep.txt"]


def test_a_force_added_fixture_lands_from_a_folder_that_looks_like_litter(scratch, agent):
    written = {"case/node_modules/x/index.js": "", "case/__pycache__/a.pyc": ""}
    agent.script(hello={"write": written, "sh": "git add -f case"})
    repo = ignoring(scratch, "node_modules/\n__pycache__/\n")
    repo.run()

    assert repo.code_files("vibe/t") == [".gitignore", "README.md", "case/node_modules/x/index.js"]


def test_force_adding_everything_does_not_commit_what_set_up_installed(scratch, agent):
    agent.script(hello={"write": {"hello.txt": ""}, "sh": "git add -f ."})
    repo = ignoring(scratch, "deps/\n", commands={"setup": ["mkdir deps; cd deps; touch $(seq 200)"]})
    repo.run()

    assert repo.code_files("vibe/t") == [".gitignore", "README.md", "hello.txt"]


def test_a_file_that_the_agent_stops_tracking_leaves_the_tree(scratch, agent):
    agent.script(hello={"write": {".gitignore": "local.ini\n"}, "sh": "git rm -q --cached local.ini"})
    repo = scratch.repo({"local.ini": "x\n"})

    assert repo.run()["flags"] == []
    assert repo.code_files("vibe/t") == [".gitignore"]


def test_an_ignored_file_that_the_change_needs_holds_the_merge_and_is_saved(scratch, agent):
    agent.script(hello={"write": {"app.py": "from lib.dates import today\n", "lib/dates.py": "today = 1\n"}})
    repo = ignoring(scratch, "lib/\n")

    report = repo.run("--merge")

    assert report["status"] == "ready"
    assert "lib/dates.py" in report["flags"][0]
    apply_patch(scratch, repo)
    assert (repo.path / "lib/dates.py").read_text() == "today = 1\n"


def test_the_flag_and_the_patch_are_removed_when_a_later_agent_force_adds_the_file(scratch, agent):
    agent.script(
        hello={"write": {"app.py": "import lib.dates\n", "lib/dates.py": ""}},
        reviewer=[changes("A module is missing"), {}],
        fixer={"write": {"lib/dates.py": ""}, "sh": "git add -f lib"},
    )
    repo = ignoring(scratch, "lib/\n")

    assert repo.run()["flags"] == []
    assert not [path for path in repo.files("vibe/t") if path.endswith(".patch")]


def test_build_output_and_test_litter_raise_no_flag(scratch, agent):
    written = {"Makefile": "build/app.js: app.ts\n", "build/app.js": "", "run.log": "", "coverage.xml": ""}
    agent.script(hello={"write": written})

    assert ignoring(scratch, "build/\n*.log\ncoverage.xml\n").run("--merge")["status"] == "done"


def test_a_needed_file_with_a_secret_is_flagged_and_stored_nowhere(scratch, agent):
    agent.script(hello={"write": {"app.py": "import local\n", "local.py": f"KEY = '{SECRET}'\n"}})
    repo = ignoring(scratch, "local.py\n")

    report = repo.run(env={"SERVICE_API_KEY": SECRET})

    assert "No patch holds local.py" in report["flags"][0]
    blobs = repo.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
    assert SECRET not in repo.git("show", *(line[5:] for line in blobs.splitlines() if line[:4] == "blob"))


def test_a_needed_link_is_saved_as_a_link_and_not_followed(scratch, agent):
    (scratch.folder / "private").write_text("private words\n")
    agent.script(
        hello={"write": {"app.py": "import local\n"}, "sh": f"ln -s {scratch.folder}/private local.py"}
    )
    repo = ignoring(scratch, "local.py\n")
    repo.run()

    patch = repo.vibe("diff", "t", "--protected").out

    assert "mode 120000" in patch
    assert "private words" not in patch


@pytest.mark.parametrize("then", ["true", "git add -A; git commit -qm Mine"])
def test_edits_in_a_submodule_are_flagged_and_saved(scratch, agent, with_library, then):
    edit = f"cd lib; echo two > data.txt; echo new > new.txt; rm old.txt; {then}"
    agent.script(hello={"sh": edit})

    report = with_library.run("--merge")

    assert report["status"] == "ready"
    assert "lib/data.txt" in report["flags"][0]
    apply_patch(scratch, with_library)
    assert with_library.git("-C", "lib", "status", "-s") == "M data.txt\n D old.txt\n?? new.txt"


def test_build_output_in_a_submodule_raises_no_flag(agent, with_library):
    agent.script(hello={"write": {"hello.txt": "", "lib/data.o": "", "lib/build/config.h": ""}})

    assert with_library.run("--merge")["status"] == "done"


def test_an_edit_of_a_protected_path_holds_the_merge(scratch, agent):
    agent.script(hello={"write": {"hello.txt": "", ".github/workflows/ci.yml": ""}})

    assert scratch.repo().run("--merge")["status"] == "ready"


@pytest.mark.parametrize(
    "command",
    [
        "git rm -q lib",
        "rm -rf lib/.git; git rm -q --cached lib .gitmodules; rm .gitmodules; git add lib",
        "git rm -q --cached lib; git rm -q .gitmodules",
        "mv lib new; sed -i s/lib$/new/ .gitmodules",
    ],
)
def test_a_removed_or_moved_submodule_stays_whole_and_is_flagged(agent, with_library, command):
    agent.script(hello={"write": {"hello.txt": ""}, "sh": command})

    report = with_library.run("--merge")

    assert with_library.git("diff", "--name-only", "trunk", "vibe/t", "--", ":!.vibe") == "hello.txt"
    assert "left out: .gitmodules" in report["flags"][0]


def test_the_patch_of_a_removed_submodule_removes_all_of_it(scratch, agent, with_library):
    agent.script(hello={"write": {"hello.txt": ""}, "sh": "git rm -q lib"})
    with_library.run()

    apply_patch(scratch, with_library, "--index")

    assert with_library.git("diff", "--cached", "--name-status") == "M\t.gitmodules\nD\tlib"


def test_a_change_of_a_submodules_settings_is_committed(agent, with_library):
    agent.script(hello={"sh": "git config -f .gitmodules submodule.lib.branch next"})

    with_library.run()

    assert "branch = next" in with_library.show("vibe/t", ".gitmodules")
