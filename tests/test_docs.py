"""The manual's examples and the notebooks run."""

import itertools
import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import arfeatures as ar
from arfeatures import demo
from arfeatures.io.pictures import save
from tests.scenes import artwork

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo.POSTER, "poster.jpg")
    Path("art").mkdir()
    for name, seed in (("art/menu.png", 1), ("art/map.png", 2), ("advert.png", 3)):
        save(artwork(seed), Path(name))
    with ar.VideoWriter("clip.mp4") as writer:
        for frame, time in itertools.islice(demo.clip(13), 0, None, 3):
            writer.write(frame, time)
    save(frame, Path("photo.jpg"))
    names = {}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), names)
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert all((page.parent / link).stat().st_size for link in links if "." in Path(link).name)


def test_the_reference_is_that_of_the_docstrings(capsys):
    runpy.run_path(ROOT / "scripts/reference")
    assert capsys.readouterr().out == (ROOT / "docs/reference.md").read_text("utf-8")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks(path, tmp_path):
    notebook = nbformat.read(path, 4)
    shown = nbformat.writes(NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute())
    assert "data:image/jpeg" in shown or "<video" in shown
