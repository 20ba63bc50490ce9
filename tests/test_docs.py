"""The README, the docs and the vignettes show what the code prints today."""

import inspect
import re

import pytest
from refresh import PAGES, ROOT, rerun

import cupfc
import cupfc.sklearn


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_output_is_fresh(page, tmp_path):
    assert rerun(page, tmp_path) == page.read_text("utf-8"), "run: python vignettes/refresh.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in anchors(target), f"{file}#{heading}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [x.name for x in PAGES[1:] if f"({x.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_changelog_has_this_version():
    assert f"\n## {cupfc.__version__} (" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize("module", [cupfc, cupfc.sklearn])
def test_public_names_are_documented(module):
    manual = (ROOT / "docs" / "interface.md").read_text("utf-8")
    for name in module.__all__:
        assert getattr(module, name).__doc__ and name in manual
    for name, member in inspect.getmembers(cupfc.CUPFCResults):
        if not name.startswith("_") and (callable(member) or isinstance(member, property)):
            assert member.__doc__ and f"`{name}" in manual, name
