"""Detected commands, run by the real build tools on projects with no dependencies."""

import shutil

import pytest

from tests.support.folders import folder_of
from vibegit.detect.ecosystems import detect

pytestmark = pytest.mark.slow

CMAKE = """\
cmake_minimum_required(VERSION 3.17)
project(lib C)
option(LIB_BUILD_TESTS "" OFF)
option(LIB_WRONG "" OFF)
file(RENAME ${CMAKE_CURRENT_SOURCE_DIR}/old.h ${CMAKE_CURRENT_SOURCE_DIR}/old.h.moved)
enable_testing()
if(LIB_WRONG)
  add_compile_definitions(WRONG)
endif()
if(LIB_BUILD_TESTS)
  add_executable(zero zero.c)
  add_test(zero zero)
endif()
"""
ZERO = "int main(void) {\n#ifdef WRONG\nreturn 1;\n#endif\nreturn 0;\n}\n"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def verdict_on(repo, files):
    repo.git("switch", "--quiet", "--force-create", "change", "trunk")
    repo.commit(files)
    return repo.report("check", "trunk..change", "--no-review", code=None)["validation"][0]


@needs("cmake", "make", "cc")
def test_cmake_rebuilds_what_changed_and_passes_no_run_without_tests(scratch):
    repo = scratch.repo({"CMakeLists.txt": CMAKE, "zero.c": ZERO, "old.h": ""}, commands=None)

    assert verdict_on(repo, {"zero.c": ZERO.replace("return 0", "return 2")})["failed_tests"] == ["zero"]
    assert verdict_on(repo, {"zero.c": f"{ZERO}\n"})["passed_tests"] == 1
    assert verdict_on(repo, {"CMakeLists.txt": CMAKE.replace('WRONG "" OFF', 'WRONG "" ON')})[
        "failed_tests"
    ] == ["zero"]
    assert (
        "No tests were found"
        in verdict_on(repo, {"CMakeLists.txt": CMAKE.replace("add_test", "#")})["output"]
    )


@needs("cmake", "make", "cc")
def test_an_agent_that_runs_the_cmake_check_commits_only_its_edit(scratch, agent):
    files = {"CMakeLists.txt": CMAKE, "zero.c": ZERO, "old.h": ""}
    repo = scratch.repo(files, commands=None)
    agent.script(hello={"sh": f"echo >> zero.c && ({detect(folder_of(files)).checks[0]}) >&2"})

    assert repo.run()["status"] == "ready"
    assert repo.code_files("vibe/t") == sorted(files)


@needs("make")
def test_a_make_target_named_like_a_folder_still_runs_and_its_colours_are_dropped(scratch):
    repo = scratch.repo({"Makefile": "test:\n\tsh test/a.sh\n", "test/a.sh": "true\n"}, commands=None)

    result = verdict_on(repo, {"test/a.sh": "printf '\\033[1;31mnot\\033[0m so'; false\n"})

    assert result["exit_code"] == 2
    assert "not so" in result["output"]


@needs("npm")
def test_a_detected_linter_that_is_red_on_the_base_costs_a_fix_only_for_what_is_new(scratch, agent):
    manifest = '{"scripts": {"test": "node --test", "lint": "! grep -n TODO notes"}}'
    # Far more output than a result keeps, so that a new line in the middle is only in the log.
    old = "".join(f"TODO {'x' * number}\n" for number in range(200))
    files = {"package.json": manifest, "a.test.js": "require('node:test')('a', () => {})", "notes": old * 2}
    repo = scratch.repo(files, commands=None)
    agent.script(
        hello={"write": {"notes": f"{old}TODO x\n{old}"}}, fixer={"write": {"notes": f"\n{old}{old}"}}
    )

    report = repo.run(profile="trivial")

    assert agent.roles == ["planner", "coder", "fixer", "reviewer"]
    assert "need not pass: npm run lint" in agent.prompts("coder")[0]
    assert "Only what is new" in agent.prompts("fixer")[0]
    assert report["status"] == "ready"
    assert "still fail: npm run lint" in report["flags"][0]
    assert "While it finds nothing new" in report["warnings"][0]


@needs("npm")
def test_a_suite_that_cannot_run_is_not_excused_as_a_linter_is(scratch, agent):
    files = {
        "server/package.json": '{"scripts": {"test": "node --test"}}',
        "server/a.test.js": "require('node:test')('a', () => {})",
        "web/package.json": '{"scripts": {"test": "! grep TODO notes && node --test"}}',
        "web/notes": "TODO\n",
    }
    repo = scratch.repo(files, commands=None)
    agent.script(hello={"write": {"web/a.js": "not ( JavaScript"}}, fixer={"write": {"web/notes": ""}})

    repo.run(profile="trivial")

    assert "fixer" in agent.roles
