import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("spec/*.md")]


def links(page):
    """Each link to a file of the project, as (path, heading)."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, heading


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_no_link_is_broken():
    broken = [
        (page.name, path.name, heading)
        for page in PAGES
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in headings(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    pages = {*ROOT.glob("docs/*.md"), *ROOT.glob("spec/*.md")}
    assert pages - {path for path, _ in links(ROOT / "README.md")} == set()
