"""Results from the real CTest."""

import shutil

import pytest

from tests.support.reported import reported

pytestmark = pytest.mark.skipif(not shutil.which("ctest"), reason="needs CMake")

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.19)
        project(sample NONE)
        enable_testing()
        add_test(NAME fails COMMAND sh -c "echo boom; false")
        add_test(NAME "has a space" COMMAND true)
        add_test(NAME skips COMMAND sh -c "exit 7")
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 7)
        add_test(NAME disabled COMMAND true)
        set_tests_properties(disabled PROPERTIES DISABLED 1)
        add_test(NAME not_built COMMAND no-such-program)
        add_test(NAME starts_unittest COMMAND python ${CMAKE_SOURCE_DIR}/inner.py)
    """,
    "inner.py": "import unittest\nclass Case(unittest.TestCase):\n def test_a(self): pass\nunittest.main()",
}
CONFIGURE = "cmake -S . -B build"


@pytest.mark.parametrize(
    "command",
    [
        "cd build && ctest --stop-on-failure",
        "make -C build test",
        "ctest --test-dir build -j2 --output-junit own.xml",
        "cd build && ctest -R fails; ctest -E fails; cd .. && rm -r build; false",
    ],
)
def test_each_outcome_has_its_status(tmp_path, command):
    run = reported(tmp_path, f"{CONFIGURE} && {command}", FILES)

    assert run.code != 0
    assert run.statuses == {
        "fails": "failed",
        "has a space": "passed",
        "skips": "skipped",
        "disabled": "skipped",
        "not_built": "failed",
        "starts_unittest": "passed",
    }
    assert run.tests["fails"].message.endswith("boom")


def test_the_logs_of_an_earlier_command_do_not_count(tmp_path):
    reported(tmp_path, f"{CONFIGURE} && make -C build test", FILES)
    mended = {"CMakeLists.txt": FILES["CMakeLists.txt"].replace("false", "true")}

    assert reported(tmp_path, "true").tests == {}
    assert reported(tmp_path, "make -C build all test ARGS='-R fails'", mended).statuses == {
        "fails": "passed"
    }
