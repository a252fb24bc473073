from typing import Annotated

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli import questions as q
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json
from innersay.study.spec import RunSpec


@configured("columns", "encoding", "seed", *q.LOADING)
def steer(
    spec: RunSpec,
    run: o.RunFolder,
    prompts: Annotated[list[str] | None, Argument(metavar="[PROMPT]...")] = None,
    file: q.File = None,
    dose: Annotated[list[float] | None, Option(help="May be repeated. Default: 0.15, 0.3 and 0.6.")] = None,
    direction: Annotated[str | None, Option(help="A probe or vector. Default: a difference of means.")] = None,
    max_tokens: Annotated[int, Option(min=1)] = 40,
    study: q.Study = None,
    model: q.OtherModel = None,
    any_model: q.AnyModel = False,
    out: q.Out = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Replies along a run's direction at several doses, beside a random direction."""
    import innersay
    from innersay.workflows.steer import DOSES

    q.check_out(out, overwrite)
    texts, subject = q.texts_and_model(spec, run, prompts, file, model)
    table = innersay.steer(
        run,
        texts,
        doses=dose or DOSES,
        study=study,
        direction=direction,
        max_tokens=max_tokens,
        seed=spec.seed,
        model=subject,
        any_model=any_model,
    )
    q.save(table, out)
    if json:
        show_json({"items": table.to_dicts()})
        return
    for (prompt, name, layer), rows in table.group_by("prompt", "direction", "layer", maintain_order=True):
        show(f"\n{prompt}\n  along {name}, at layer {layer}")
        for size, reply, broken in rows.select("dose", "reply", "broken").rows():
            mark = "[broken] " if broken else ""
            show(f"  {size:+.2f}  {mark}{' '.join(reply.split())}")
    show("\nA positive dose is toward the label, and a negative one away from it.")
