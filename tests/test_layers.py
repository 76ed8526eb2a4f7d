"""The code against the documents that describe it."""

import re
import runpy
import subprocess
import sys

from harness import ROOT

SIDE_BY_SIDE = 2  # The parts of this layer do not import each other.


def test_imports_follow_the_layers_of_the_architecture_page():
    rows = re.findall(r"^\| (\d) \|(.*?)\|", (ROOT / "docs/architecture.md").read_text(), re.M)
    layers = {part: int(layer) for layer, parts in rows for part in re.findall(r"`(\w+)", parts)}
    for file in (ROOT / "apnet").rglob("*.py"):
        part = file.relative_to(ROOT / "apnet").parts[0].removesuffix(".py")
        imported = re.findall(r"from apnet(?:\.| import )(\w+)", file.read_text(encoding="utf-8"))
        for other in set(imported) - {part} if part != "__init__" else ():
            assert layers[other] <= layers[part] - (layers[part] == SIDE_BY_SIDE), (file, other)


def test_workers_load_no_heavy_library():
    program = "import sys, apnet.engine.coordinator, apnet.world.generator; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"networkx", "pandas", "pydantic", "matplotlib", "h5py", "scipy.sparse"}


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
