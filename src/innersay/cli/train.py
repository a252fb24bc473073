from typing import Annotated

from typer import Argument, Option

from innersay.cli import options as o
from innersay.cli.configured import configured
from innersay.cli.output import show, show_json
from innersay.study.spec import RunSpec

LORA = "In place of the preset's"


@configured("out", "columns", "encoding", "seed", "device", "dtype", "trust_remote_code")
def train(
    spec: RunSpec,
    model: o.NeededModel,
    file: Annotated[str, Argument(metavar="FILE", help="Examples: `messages`, or a `prompt` and a `reply`.")],
    preset: Annotated[str, Option(help="paper (rank 64, 3 epochs) or quick (rank 16, 1 epoch).")] = "paper",
    rank: Annotated[int | None, Option(help="LoRA's rank.", rich_help_panel=LORA)] = None,
    alpha: Annotated[float | None, Option(help="LoRA's scale.", rich_help_panel=LORA)] = None,
    rate: Annotated[float | None, Option(help="The learning rate.", rich_help_panel=LORA)] = None,
    epochs: Annotated[int | None, Option(help="Passes over the examples.", rich_help_panel=LORA)] = None,
    batch_size: Annotated[int | None, Option(help="Answers in a step.", rich_help_panel=LORA)] = None,
    held_out: Annotated[float | None, Option(help="The share not trained on: 0.1.", rich_help_panel=LORA)] = None,
    shuffle: Annotated[bool, Option(help="Or keep the file's order.")] = True,
    last_turn: Annotated[bool, Option("--last-turn", help="Train only on each example's last reply.")] = False,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
) -> None:
    """Train a LoRA adapter on the answers of chat examples. The same command resumes it."""
    from innersay.instruments.training import plan
    from innersay.workflows.loader import Loader
    from innersay.workflows.train import train

    sizes = {"rank": rank, "alpha": alpha, "rate": rate, "epochs": epochs, "batch_size": batch_size}
    lora = plan.preset(preset, **sizes, held_out=held_out, shuffle=shuffle, seed=spec.seed)
    record = train(file, lora, Loader(spec), overwrite, last_turn)
    if json:
        show_json(record)
        return
    counts = record["answers"]
    loss = record["held_out_loss"]
    show(f"Trained on {counts['trained']} answers in {record['steps']} steps.")
    if counts["held_out"]:
        show(f"Loss on {counts['held_out']} held-out answers: {loss['before']:.3f} before, {loss['after']:.3f} after.")
    show(f"The saved adapter gives the trained log-probabilities within {record['reload_error']:.1e}.")
    show(f"Adapter: {record['path']}")
