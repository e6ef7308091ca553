"""Each link within the manual leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_pages_that_messages_and_comments_name():
    sources = [
        file for part in ("cli", "runtime", "trainer") for file in (ROOT / part).rglob("*.py")
    ]
    named = {
        name for file in sources for name in re.findall(r"docs/\w+\.md", file.read_text("utf-8"))
    }
    assert named and all((ROOT / name).exists() for name in named), named
