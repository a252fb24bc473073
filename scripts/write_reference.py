"""Writes docs/reference from the commands' help and the public docstrings. A test keeps them up to date."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main

import innersay
from innersay.cli.main import app
from innersay.instruments.steering.vector_files import ControlVector
from innersay.kit import Model, Probe
from innersay.studies.registry import AUDIT
from innersay.workflows.diff.plan import bundled_measures

FOLDER = Path(__file__).parents[1] / "docs/reference"
GENERATED = (
    "`python scripts/write_reference.py` writes this page from the code. The [glossary](../glossary.md) has the terms."
)
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)


def table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _commands(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _written(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    kind = parameter.type_descriptor.annotation
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    return f"{flags} {parameter.metavar or '|'.join(choices) or 'VALUE'}"


def _row(parameter: Any) -> tuple[str, str]:
    default = f" Default: {parameter.default}." if parameter.default not in (None, False) else ""
    return f"`{_written(parameter)}`", f"{parameter.help or ''}{default}".strip()


def commands_page() -> str:
    parts = [
        "# Commands",
        GENERATED,
        "The studies' [options](#options-for---set) and diff's [changes](#changes-for---fail-on) are at the end.",
    ]
    shared: dict[str, dict[tuple[str, str], None]] = {}  # the flags of each panel, which are listed once
    for name, command in _commands(typer.main.get_command(app), "innersay"):
        arguments = [_written(one) for one in command.params if one.param_type_name == "argument"]
        parts += [f"## {name}", command.help, f"```text\n{' '.join([name, *arguments])}\n```"]
        rows = [_row(one) for one in command.params if not one.rich_help_panel]
        for panel in dict.fromkeys(filter(None, (one.rich_help_panel for one in command.params))):
            own = [one for one in command.params if one.rich_help_panel == panel]
            shared.setdefault(panel, {}).update(dict.fromkeys(map(_row, own)))
            anchor = panel.lower().replace(" ", "-").replace("'", "")
            link = f"See [{panel}](#{anchor})."
            rows.append((", ".join(f"`{one.opts[0]}`" for one in own), link))
        if rows:
            parts.append(table(("Argument", "Meaning"), rows))
    for panel, flags in shared.items():
        parts += [f"## {panel}", table(("Flag", "Meaning"), list(flags))]
    options = [
        (study.name, f"`{name}`", field.description or "")
        for study in AUDIT
        for name, field in study.accepts.options.model_fields.items()
    ]
    parts += ["## Options for --set", table(("Study", "Option", "Meaning"), options)]
    studies = {measure.id: study.name for study in AUDIT for measure in study.measures}
    changes = [
        (f"`{one.id}`", studies[one.id], f"{one.rate}.", f"{one.smallest:g}") for one in bundled_measures().values()
    ]
    parts += ["## Changes for --fail-on", table(("Change", "Study", "Measures", "Smallest change"), changes)]
    return "\n\n".join(parts) + "\n"


def _signature(name: str, thing: Any) -> str:
    """Without annotations, whose text differs between releases of Python."""
    signature = inspect.signature(thing)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return f"```text\n{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}\n```"


def _docstring(thing: Any) -> Iterator[str]:
    opening, *sections = SECTION.split(inspect.getdoc(thing) or "")
    yield opening.strip()
    for heading, body in zip(sections[::2], map(inspect.cleandoc, ("\n" + one for one in sections[1::2])), strict=True):
        if heading == "Example":
            yield f"```text\n{body}\n```"
        elif heading == "Returns":
            yield f"Returns: {body}"
        else:
            entries = re.findall(r"^(\w+): (.*(?:\n .*)*)", body, re.MULTILINE)
            yield table((heading, "Meaning"), [(f"`{name}`", " ".join(text.split())) for name, text in entries])


def _entry(name: str, thing: Any, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    if inspect.isfunction(thing):
        yield _signature(name, thing)
    yield from _docstring(thing)
    if inspect.isclass(thing):
        for key, member in vars(thing).items():
            if not key.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
                yield from _entry(f"{name}.{key}", member, "###")


def python_page() -> str:
    public = {name: getattr(innersay, name) for name in sorted(innersay.__all__, key=lambda name: name[0].isupper())}
    returned = {"Model": Model, "Probe": Probe, "ControlVector": ControlVector}
    scope = (
        "The public interface is what `innersay` and `innersay.kit` export. This page has the former, and the objects "
        "that it returns. [Adding a study](../adding-a-study.md) covers the latter. A model may be a loaded one, a "
        "name or a path. Bad input raises `InputError`."
    )
    entries = [part for name, thing in (public | returned).items() for part in _entry(name, thing, "##")]
    return "\n\n".join(["# Python", GENERATED, scope, *entries]) + "\n"


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (FOLDER / file).write_text(page(), "utf-8")
