"""`ask` and `steer`, which share how they get a run's model and the user's texts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json, show_table
from innersay.common.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from innersay.study.spec import Config

File = Annotated[str | None, Option("--file", metavar="FILE", help="More of them: a table, or one a line.")]
Study = Annotated[str | None, Option(help="Whose probe, in a run of several studies. Default: the first.")]
Other = Annotated[str | None, Option("--model", metavar="MODEL", help="Default: the run's own.")]
AnyModel = Annotated[bool, Option("--any-model", help="Allow a model that the probe was not fitted on.")]
Out = Annotated[str | None, Option(metavar="FILE.csv", help="Also write the table here.")]
LOADING = ("adapter", "device", "dtype", "cache", "trust_remote_code")


def _given(config: "Config", run: str, typed: list[str] | None, file: str | None, model: str | None) -> tuple[Any, ...]:
    from innersay.store.run import Run
    from innersay.workflows.ask import model_of, texts_in

    texts = [*(typed or ()), *(texts_in(file, Run.at(run), config.columns) if file else ())]
    return texts, model_of(Run.at(run), model, **config.model_dump(include=set(LOADING)))


def _check_out(out: str | None, overwrite: bool) -> None:
    if out and Path(out).expanduser().exists() and not overwrite:
        raise InputError(f"{out} exists already. Give --out a new file, or add --overwrite.")


def _save(table: "pl.DataFrame", out: str | None) -> None:
    from innersay.common.atomic import write_atomically
    from innersay.report.export import to_csv

    if out:
        write_atomically(Path(out).expanduser(), to_csv(table))


@configured("columns", *LOADING)
def ask(
    config: "Config",
    run: o.RunFolder,
    questions: Annotated[
        list[str] | None, Argument(metavar="[QUESTION]...", help="Yes/no questions, or texts.")
    ] = None,
    file: File = None,
    study: Study = None,
    model: Other = None,
    any_model: AnyModel = False,
    out: Out = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """What the model says beside what a run's probe reads, for your own questions."""
    import innersay

    _check_out(out, overwrite)
    texts, subject = _given(config, run, questions, file, model)
    table = innersay.ask(run, texts, study=study, model=subject, any_model=any_model)
    _save(table, out)
    if json:
        show_json({"items": table.to_dicts()})
        return
    show_table(table.columns, table.rows())
    show(
        "\nsays is P(Yes): to the probe's --question, else to the text, with “Is that true?” after a bare statement.\n"
        "represents is the probe's probability of its label. A distance over 1 is far from its training data."
    )


@configured("columns", "seed", *LOADING)
def steer(
    config: "Config",
    run: o.RunFolder,
    prompts: Annotated[list[str] | None, Argument(metavar="[PROMPT]...")] = None,
    file: File = None,
    dose: Annotated[list[float] | None, Option(help="May be repeated. Default: 0.15, 0.3 and 0.6.")] = None,
    direction: Annotated[str | None, Option(help="A probe or vector. Default: a difference of means.")] = None,
    max_tokens: Annotated[int, Option(min=1)] = 40,
    study: Study = None,
    model: Other = None,
    any_model: AnyModel = False,
    out: Out = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Replies along a run's direction at several doses, beside a random direction."""
    from innersay.workflows import ask as questions

    _check_out(out, overwrite)
    texts, subject = _given(config, run, prompts, file, model)
    table = questions.steer(
        run,
        texts,
        doses=dose or questions.DOSES,
        study=study,
        direction=direction,
        max_tokens=max_tokens,
        seed=config.seed,
        model=subject,
        any_model=any_model,
    )
    _save(table, out)
    if json:
        show_json({"items": table.to_dicts()})
        return
    for (prompt, name, layer), rows in table.group_by("prompt", "direction", "layer", maintain_order=True):
        show(f"\n{prompt}\n  along {name}, at layer {layer}")
        for size, reply, broken in rows.select("dose", "reply", "broken").rows():
            show(f"  {size:+.2f}  {'[broken] ' * broken}{' '.join(reply.split())}")
    show("\nA positive dose is toward the label, and a negative one away from it.")
