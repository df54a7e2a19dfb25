"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from dev.shell import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    *sorted((REPOSITORY / "docs").rglob("*.md")),
]


def prose(page):
    """The page without its code blocks, where `#` and `](` mean something else."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    inline = re.findall(r"\]\(([^)\s]+)", text)
    return inline + re.findall(r"^\[[^\]]+\]: +(\S+)", text, re.MULTILINE)


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.+)", prose(page), re.MULTILINE):
        text = re.sub(r"\]\([^)]*\)", "", heading).lower()
        slug = re.sub(r"[^\w -]", "", text).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or (target.suffix == ".md" and url.fragment in anchors(target))


def broken_links(page):
    return [link for link in links(page) if not resolves(page, link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    linked = {REPOSITORY / urlsplit(link).path for link in links(REPOSITORY / "README.md")}
    assert set(PAGES[1:]) <= linked


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# A `b`, [c](d)\n## Twice\n## Twice\n```sh\n# code\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n"
        "[good](#top) [good](other.md#a-b-c) [good](other.md#twice-1) [far](https://example.com)\n"
        "`[code](none.md)` ![bad](gone.svg) [`bad`](#bottom) [over\ntwo lines](other.md#code)\n"
        "[name]: gone.md\n"
    )
    assert broken_links(page) == ["gone.svg", "#bottom", "other.md#code", "gone.md"]
