"""The manual's examples run, and its links and paths lead somewhere.

A page's `sh` and `python` blocks run in order, beside a copy of models/. One marked `sketch` is left out.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from paddle2onnx_py import registry
from paddle2onnx_py.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CHINESE = ROOT / "README.zh-CN.md"


def examples(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    with registry.overlay():
        for language, code in examples(page):
            if language == "python":
                exec(code, namespace)
                continue
            for line in code.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                assert program == "paddle2onnx-py"
                assert main(words) == 0, line


@pytest.mark.parametrize("page", [*PAGES, CHINESE, ROOT / "models" / "README.md"], ids=lambda page: page.stem)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("name", ["adding-a-mapper", "translation"])
def test_source_paths(name):
    page, folders = ROOT / "docs" / f"{name}.md", [ROOT, ROOT / "paddle2onnx_py"]
    paths = re.findall(r"`((?:[a-z_0-9]+/)+(?:\w+\.py)?)`", page.read_text(encoding="utf-8"))
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_chinese_readme_has_the_same_commands():
    pages = (page.read_text(encoding="utf-8") for page in (PAGES[0], CHINESE))
    english, chinese = (re.findall(r"^```.*?^```", text, re.DOTALL | re.MULTILINE) for text in pages)
    assert english and chinese == english
