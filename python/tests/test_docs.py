"""The manual's ```python blocks run, in order, in one namespace for each page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if SAMPLE.search(page.read_text())
]


def test_the_packages_page_has_samples():
    assert ROOT / "docs/python.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {"__name__": "sample"}
    for sample in SAMPLE.finditer(text):
        lines_before = text.count("\n", 0, sample.start(1))  # so that a traceback names the page's line
        exec(compile("\n" * lines_before + sample[1], page, "exec"), namespace)
