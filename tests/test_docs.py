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


def test_the_map_has_every_module_and_package_and_no_other():
    rows = re.findall(r"^\| `([\w/]*\w)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    modules = [file.parent.name for file in ROOT.glob("modules/vyre_modules/*/__init__.py")]
    packages = [str(file.parent.relative_to(ROOT)) for file in ROOT.glob("*/vyre*/__init__.py")]
    assert sorted(rows) == sorted(modules + packages)
