import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *ROOT.glob("services/*/README.md")]
FOLDERS = "apps|docs|k8s|libs|observability|protos|services|tests|tools"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    broken = [
        (str(page.relative_to(ROOT)), link)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for link in links(page)
        if not leads_somewhere(link, page)
    ]
    assert broken == []


def test_every_repository_path_that_a_page_names_exists():
    missing = [
        (str(page.relative_to(ROOT)), path)
        for page in PAGES
        for path in re.findall(rf"`((?:{FOLDERS})/[\w./*-]*)`", prose(page))
        if not any(ROOT.glob(path))
    ]
    assert missing == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL if page not in listed] == []
