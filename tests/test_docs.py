"""The manual is true: its code runs, its links lead somewhere, and it covers the public names."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import memory_plugins

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- needs: .*?-->\n)?```python\n((?s:.*?))```")


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_a_pages_code_runs(page, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    for _, code in blocks:
        compile(code, page.name, "exec")
    script = tmp_path / "page.py"
    script.write_text("\n".join(code for needs, code in blocks if not needs))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_and_policy_field_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    classes = memory_plugins.MemoryStore, memory_plugins.UserMemory
    members = {name for cls in classes for name in vars(cls) if not name.startswith("_")}
    names = members - {f"a{name}" for name in members}
    names |= {*memory_plugins.__all__, *memory_plugins.Policy.model_fields}
    assert [name for name in sorted(names) if not re.search(rf"[`.]{name}\b", manual)] == []
