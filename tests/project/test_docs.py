"""The code against the documents that describe it."""

import re
import runpy

from harness import ROOT


def test_the_settings_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/settings_page.py"))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8")


def test_links_between_documents_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, anchor)
