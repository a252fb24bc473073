from typing import Annotated

from typer import Option

from innersay.cli import options as o
from innersay.cli import questions as q
from innersay.cli.output import show, show_json


def export(
    run: o.RunFolder,
    out: Annotated[str, Option(metavar="FILE", help="A .gguf file for llama.cpp and repeng, or a .safetensors file.")],
    dose: Annotated[float, Option(help="What a strength of 1 is to be, in mean activation norms.")] = 0.3,
    direction: q.DirectionName = None,
    study: q.Study = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Write a run's direction as a steering vector for other tools."""
    import innersay

    written = innersay.export(run, out=out, dose=dose, direction=direction, study=study, overwrite=overwrite)
    if json:
        show_json(written)
        return
    show("Wrote {path}: the direction {direction} of {study}, for the output of layer {layer}.".format(**written))
    show(f"A strength of 1 there is a dose of {dose}, and a negative one steers away from the label.")
