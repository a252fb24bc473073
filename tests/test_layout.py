"""The import contracts can fail, and the shared code documents itself."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src/innersay"
FAULTS = {
    "Imports point down": ("stats/contrasts.py", "innersay.report.export"),
    "No imports go in a circle": ("study/options.py", "innersay.study.accepts"),
    "Studies do not import each other": ("studies/sycophancy/items.py", "innersay.studies.roleplay.personas"),
    "Studies hold no tensor code and no HTML": ("studies/roleplay/items.py", "torch"),
    "The report never loads a model": ("report/page.py", "innersay.models.loading"),
}
# A study's own code and the file reader's parts serve only their own folders. Commands document flags in --help.
PRIVATE_FOLDERS = ("data/", "studies/")


def test_each_import_contract_catches_its_fault(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "innersay", ignore=shutil.ignore_patterns("*.csv", "*.jsonl", "__pycache__"))
    for file, imported in FAULTS.values():
        with (tmp_path / "innersay" / file).open("a") as source:
            source.write(f"\nimport {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml", "--no-cache"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "200"}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert set(re.findall(r"^(.*) BROKEN", printed, re.MULTILINE)) == set(FAULTS)


def public_functions(body):
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from public_functions(node.body)
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield node


def undocumented(function):
    text = ast.get_docstring(function) or ""
    arguments = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    named = [name for name in arguments if name not in ("self", "cls") and not name.startswith("_")]
    return not text or not all(re.search(rf"^\s+\**{name}:", text, re.MULTILINE) for name in named)


def test_every_public_function_documents_its_arguments():
    lacking = []
    for path in SOURCE.rglob("*.py"):
        name = path.relative_to(SOURCE).as_posix()
        if not name.startswith(PRIVATE_FOLDERS):
            functions = public_functions(ast.parse(path.read_text()).body)
            commands = name.startswith("cli/")
            lacking += [
                f"{name}: {function.name}"
                for function in functions
                if undocumented(function) and not (commands and ast.get_docstring(function))
            ]
    assert lacking == []
