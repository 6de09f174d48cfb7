"""What the project's checks write is not committed, even if an agent ran them."""

import pytest

pytestmark = pytest.mark.slow

CHECKS = r"""
printf 'data\0%s' $$ > .coverage
mkdir -p reports htmlcov
echo ok > reports/run-$$.xml
for file in *.py; do echo > htmlcov/$file.html; touch $file.o; done
echo ok > result-100$$.txt
sed "s/^Ran.*/Ran as $$/" status.md > new && mv new status.md
sed 's/x=/x = /' app.py > new && mv new app.py
"""
FILES = {"test.sh": CHECKS, "status.md": "# Status\nRan never\n", "app.py": "x=1\n"}


def changed(checkout, old="trunk", new="vibe/t"):
    return checkout.git("diff", "--name-only", old, new, "--", ":!.vibe").split()


@pytest.fixture
def checkout(scratch):
    return scratch.repo(FILES, validate=["sh test.sh"])


def test_leftovers_stay_out_of_a_task_and_of_the_next_one(checkout, agent):
    agent.script(hello={"sh": "touch $VIBE_TASK.py; sh test.sh; git add -A"})
    for task in ("one", "two"):
        report = checkout.run("--merge", profile="trivial", task=task)

        assert report["status"] == "done"
        assert changed(checkout, "trunk^", "trunk") == [f"{task}.py"]
        assert ".coverage" in str(report["warnings"])


def test_the_agents_own_work_beside_and_in_those_files_lands(checkout, agent):
    work = (
        "echo x=2 > app.py; echo More >> status.md; sh test.sh; touch reports/render.py; git add -f .coverage"
    )
    agent.script(hello={"sh": work})

    checkout.run(profile="trivial")

    assert changed(checkout) == [".coverage", "app.py", "reports/render.py", "status.md"]


def test_a_file_that_the_task_names_lands_unless_it_is_plainly_output(checkout, agent):
    agent.script(hello={"sh": "sh test.sh; touch reports/sample.xml"})

    checkout.run(profile="trivial", text="Update status.md from .coverage, and add sample.xml.")

    assert changed(checkout) == ["reports/sample.xml", "status.md"]


def test_a_file_that_the_change_reads_is_flagged_and_saved(checkout, agent):
    agent.script(
        hello={"write": {"reports/template.xml": "<a/>\n", "read.py": "open('reports/template.xml')\n"}}
    )

    report = checkout.run(profile="trivial")

    assert "reports/template.xml" in str(report["flags"])
    assert "+<a/>" in checkout.vibe("diff", "t", "--protected").out


def test_sources_and_prose_in_a_folder_that_the_checks_make_land(scratch, agent):
    checks = "mkdir -p docs plugins; echo > docs/api.md; echo > plugins/generated.py; echo > 0001.sql"
    checkout = scratch.repo(validate=[checks])
    agent.script(hello={"sh": f"{checks}; touch docs/guide.md plugins/export.py 0002.sql"})

    checkout.run(profile="trivial")

    assert changed(checkout) == ["0002.sql", "docs/guide.md", "plugins/export.py"]
