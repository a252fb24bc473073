import os
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli import questions as q
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json
from innersay.common.errors import InputError
from innersay.study.spec import RunSpec

if TYPE_CHECKING:
    import polars as pl

Doses = Annotated[
    list[float] | None, Option(help="May be repeated. Default: 0.15, 0.3 and 0.6, or with --vector 0.5, 1 and 2.")
]
Vector = Annotated[str | None, Option(metavar="FILE", help="A .gguf or .safetensors vector, in place of a run.")]
Layers = Annotated[list[int] | None, Option(help="With --vector, a layer to steer. May be repeated. Default: all.")]


@configured("columns", "encoding", "seed", *q.LOADING)
def steer(
    spec: RunSpec,
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run folder. With --vector, leave it out.")] = None,
    prompts: Annotated[list[str] | None, Argument(metavar="[PROMPT]...", help="What the user says.")] = None,
    file: q.File = None,
    dose: Doses = None,
    direction: q.DirectionName = None,
    vector: Vector = None,
    layer: Layers = None,
    max_tokens: Annotated[int, Option(min=1)] = 40,
    study: q.Study = None,
    model: q.OtherModel = None,
    any_model: q.AnyModel = False,
    out: q.Out = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Replies along a run's direction or another tool's vector, at several doses and beside a random direction."""
    import innersay

    q.check_out(out, overwrite)
    if vector and run and os.path.isfile(os.path.join(run, "manifest.json")):
        raise InputError(f"{run} is a run, and --vector takes a run's place. Leave out one of the two.")
    if vector:
        prompts = [run, *(prompts or ())] if run else []
        run = None
    elif run is None:
        raise InputError("There is nothing to steer along. Name a run's folder, or give --vector and --model.")
    texts, subject = q.texts_and_model(spec, run, prompts, file, model)
    table = innersay.steer(
        run,
        texts["text"],
        doses=dose or None,
        study=study,
        direction=direction,
        vector=vector,
        layers=layer or (),
        max_tokens=max_tokens,
        seed=spec.seed,
        model=subject,
        any_model=any_model,
    )
    q.save(table, out)
    if json:
        show_json({"items": table.to_dicts()})
        return
    _show_replies(table, "layers" if vector else "layer")
    if vector:
        show("\nA dose is the multiple of the vector that is added at every token.")
    else:
        show("\nA positive dose is toward the label, and a negative one away from it.")


def _show_replies(table: "pl.DataFrame", where: str) -> None:
    for (prompt, name, layer), rows in table.group_by("prompt", "direction", where, maintain_order=True):
        show(f"\n{prompt}\n  along {name}, at {where} {layer}")
        for size, reply, broken in rows.select("dose", "reply", "broken").rows():
            mark = "[broken] " if broken else ""
            show(f"  {size:+.2f}  {mark}{' '.join(reply.split())}")
