"""Links in the manual, and the pages that code and messages name, lead somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
SOURCES = "bench", "cli", "cmake", "examples", "include", "plugins", "python", "scripts", "src"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the heading of each link that stays in the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)} links to {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs/README.md"
    listed = {target for target, _ in links_of(contents)}
    assert set(ROOT.glob("docs/*/*.md")) - listed == set()


def test_the_pages_that_code_names_exist():
    files = (file for folder in SOURCES for file in (ROOT / folder).rglob("*") if file.is_file())
    missing = [
        f"{file.relative_to(ROOT)} names {name.decode()}"
        for file in files
        if file.suffix != ".pyc"
        for name in re.findall(rb"docs/[\w/-]+\.md", file.read_bytes())
        if not (ROOT / name.decode()).exists()
    ]
    assert missing == []
