"""The manual is true: its code runs, its links lead somewhere, and it covers the public names."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from memory_plugins import Conversation, Filters, MemoryStore, UserMemory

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


def test_the_files_that_contributors_are_sent_to_exist():
    files = [
        path.as_posix() for top in ("src", "tests", "docs") for path in (ROOT / top).rglob("*.*")
    ]
    named = re.findall(r"`([\w/]+\.(?:py|md))`", (ROOT / "docs" / "architecture.md").read_text())
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


@pytest.mark.parametrize("suffix", ["", ".testing", ".langchain", ".llama_index", ".web"])
def test_every_public_name_has_a_docstring_for_the_reference(suffix):
    module = import_module(f"memory_plugins{suffix}")
    assert f"::: {module.__name__}\n" in (ROOT / "docs" / "api.md").read_text()
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


@pytest.mark.parametrize("cls", [MemoryStore, UserMemory, Conversation])
def test_every_public_method_has_a_docstring(cls):
    public = [name for name in vars(cls) if not name.startswith("_")]
    assert [name for name in public if not getattr(cls, name).__doc__] == []


def test_every_filter_is_in_the_table():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in Filters.__annotations__ if f"`{name}`" not in page] == []
