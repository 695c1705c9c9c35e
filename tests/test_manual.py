"""The manual's links lead somewhere, and the paths that it gives for the source exist."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
SOURCE_PATH = re.compile(r"(torchbisect|service|engine|runners|tests)/[\w/]*(/|\.py|\.html)")


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline_tokens(page):
    return [child for token in parse(page) for child in token.children or ()]


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    tokens = parse(page)
    titles = [tokens[n + 1].content for n, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def relative_links(page):
    """Yield the file and the anchor of each link or image."""
    for token in inline_tokens(page):
        if address := token.attrs.get("href") or token.attrs.get("src"):
            url = urlsplit(address)
            if not url.scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def test_each_relative_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    listed = {file for file, _ in relative_links(index)}
    assert set(MANUAL) - listed == {index}


def test_each_path_of_the_source_in_the_manual_exists():
    quoted = {t.content for page in MANUAL for t in inline_tokens(page) if t.type == "code_inline"}
    paths = sorted(filter(SOURCE_PATH.fullmatch, quoted))
    assert "engine/trials/pair.py" in paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
