"""The manual's examples run, its links lead somewhere, and its reference is that of the present code."""

import re
import runpy
import shlex
import shutil
import textwrap
from pathlib import Path

import nbformat
import pytest
import typer.main
from commands import cli
from nbclient import NotebookClient

import innersay
from innersay.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
REFERENCE = runpy.run_path(str(ROOT / "scripts/write_reference.py"))


def blocks(page):
    """Each block of shell or Python, with its language."""
    found = re.findall(r"^ *```(sh|python)\n(.*?)^ *```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(code)) for language, code in found]


def at_the_smoke_size(words):
    flags = {flag for one in typer.main.get_command(app).commands[words[0]].params for flag in one.opts}
    if "--budget" in words:  # how far it gets must not hang on this machine's speed
        place = words.index("--budget")
        words = [*words[:place], "--until", "1/32", *words[place + 2 :]]
    return [*words, "--size", "smoke"] if "--size" in flags else words


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_every_example_runs(page, tiny_folder, tmp_path, monkeypatch):
    for folder in ("examples", "recipes"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    ran = 0
    for language, code in blocks(page):
        code = code.replace(MODEL, tiny_folder)
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line, comments=True) or [""]
            if program == "innersay":
                exit_code, out, err = cli(*at_the_smoke_size(words))
                assert exit_code in ((0, 3, 4) if "--fail-on" in words else (0,)), err
                assert out
                ran += 1
    assert ran >= 4


def test_the_notebook_goes_from_a_frame_to_a_vector(tmp_path):
    shutil.copy(ROOT / "examples/reviews.csv", tmp_path)
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    assert any("What was found" in data.get("text/html", "") for data in shown)
    assert any("image/svg+xml" in data for data in shown)
    (vector,) = innersay.read_vector(tmp_path / "runs/glad.gguf").by_layer.values()
    assert vector.shape == (576,)


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_the_reference_is_up_to_date(name):
    assert (REFERENCE["FOLDER"] / name).read_text("utf-8") == REFERENCE["PAGES"][name]()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
