"""Results from JUnit XML files that a command writes."""

import pytest

from tests.support.reported import reported

REPORT = """
    <testsuites><testsuite name="outer"><testsuite name="inner">
      <testcase classname="shop.CartTest" name="adds(int)[1]"/>
      <testcase classname="shop.CartTest" name="fails"><failure message="1 is not 2">at line 7</failure></testcase>
      <testcase classname="shop.CartTest" name="raises"><error/></testcase>
      <testcase classname="shop.CartTest" name="skips"><skipped/></testcase>
      <testcase classname="shop.CartTest" name="flaky"><flakyFailure/></testcase>
      <testcase classname="shop.CartTest" name="holds shop.Item@1b6d3586"/>
      <testcase name="twice" file="spec/a.rb"/>
      <testcase name="twice" file="../outside.rb"/>
    </testsuite></testsuite></testsuites>
"""


def test_a_configured_report_gives_each_test(tmp_path):
    files = {"source": REPORT, "spec/a.rb": "", "../outside.rb": ""}

    run = reported(tmp_path / "root", "mkdir out; cp source out/a.xml", files, ["**/*.xml"])

    assert run.statuses == {
        "shop.CartTest.adds(int)[1]": "passed",
        "shop.CartTest.fails": "failed",
        "shop.CartTest.raises": "failed",
        "shop.CartTest.skips": "skipped",
        "shop.CartTest.flaky": "passed",
        "shop.CartTest.holds shop.Item@": "passed",
        "twice": "passed",
        "twice #2": "passed",
    }
    assert run.tests["shop.CartTest.fails"].message == "1 is not 2\nat line 7"
    assert run.tests["shop.CartTest.adds(int)[1]"].name == "adds"
    assert [run.tests[id].file for id in ("twice", "twice #2")] == ["spec/a.rb", ""]


def test_a_report_that_the_command_did_not_write_does_not_count(tmp_path):
    assert reported(tmp_path, "true", {"a.xml": REPORT}, ["*.xml"]).tests == {}


def test_a_report_that_the_command_rewrote_counts(tmp_path):
    files = {"a.xml": "<testsuite/>", "source": REPORT}

    assert "twice" in reported(tmp_path, "cat source > a.xml", files, ["*.xml"]).tests


@pytest.mark.parametrize(
    ("build_file", "folder"),
    [("pom.xml", "target/surefire-reports"), ("build.gradle", "build/test-results/test")],
)
def test_mavens_and_gradles_reports_need_no_config(tmp_path, build_file, folder):
    source = "core/src/test/java/shop/CartTest.java"
    command = f"mkdir -p core/{folder}; cp source core/{folder}/TEST-shop.CartTest.xml"

    run = reported(tmp_path, command, {build_file: "", source: "", "source": REPORT})

    assert run.tests["shop.CartTest.fails"].file == source


def test_a_built_in_runners_own_report_is_not_counted_again(tmp_path):
    files = {"test_a.py": "def test_a(): pass\ndef test_b(): assert False"}
    command = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest --junitxml=a.xml"

    assert list(reported(tmp_path, command, files, ["a.xml"]).tests) == [
        "test_a.py::test_a",
        "test_a.py::test_b",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "head -c 200 source > a.xml",
        "echo '<html/>' > a.xml",
        """echo '<?xml version="1.0" encoding="none"?><testsuite/>' > a.xml""",
        """echo '<!DOCTYPE a [<!ENTITY b "c">]><testsuite><testcase name="&b;"/></testsuite>' > a.xml""",
        "ln -s source a.xml",
        "mkfifo a.xml",
        "cp source ../a.xml",
    ],
)
def test_what_is_no_report_is_passed_over(tmp_path, command):
    run = reported(
        tmp_path / "root", command, {"source": REPORT}, ["a.xml", "../a.xml", "/a.xml", "a**b", "."]
    )

    assert run.code == 0
    assert run.tests == {}
