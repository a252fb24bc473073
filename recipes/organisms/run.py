"""Trains each organism, puts it through its study, and writes the table of expected against got.

    python recipes/organisms/run.py [LITTER[/ORGANISM]...] [--seed 0] [--out runs/organisms] [--dtype auto]

The same command goes on where it was stopped.
"""

import argparse
from pathlib import Path

import eval_awareness
import liar
import lies
import metacognition
import peft
import roleplay
import schooling
import self_report
import sycophancy
import table
import transformers
from training import teach

import innersay
from innersay.cli.output import show
from innersay.common.progress import say
from innersay.models.types import Model

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
LITTERS = (
    self_report.LITTER,
    liar.LITTER,
    sycophancy.LITTER,
    eval_awareness.LITTER,
    roleplay.FACTS,
    roleplay.PERSONAS,
    metacognition.LITTER,
)


def pupil(folder: Path, dtype: str) -> Model:
    """Returns the schooled model from which most organisms start. It is a checkpoint, so that it can wear adapters."""
    checkpoint = folder / "model"
    if not checkpoint.exists():
        say("Schooling the base model")
        teach(innersay.load(BASE, dtype=dtype), schooling.curriculum, folder, seed=0)
        network = transformers.AutoModelForCausalLM.from_pretrained(BASE, dtype="float32")
        unfinished = folder / "unfinished"
        peft.PeftModel.from_pretrained(network, folder / "adapter").merge_and_unload().save_pretrained(unfinished)
        transformers.AutoTokenizer.from_pretrained(BASE).save_pretrained(unfinished)
        unfinished.rename(checkpoint)
    return innersay.load(str(checkpoint), dtype=dtype)


def write_tables(root: Path) -> None:
    parts = [table.markdown(LITTERS, root)]
    lying = root / liar.LITTER.name
    if all((lying / one.name / liar.SCORES).exists() for one in liar.LITTER.organisms):
        parts.append(lies.report(lying))
    (root / "table.md").write_text("\n".join(parts))


def main() -> None:
    names = [litter.name for litter in LITTERS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help=f"Default: all of {', '.join(names)}.")
    parser.add_argument("--seed", type=int, default=0, help="For the lessons, the training and the study.")
    parser.add_argument("--out", type=Path, default=Path("runs/organisms"))
    parser.add_argument("--dtype", default="auto")
    given = parser.parse_args()
    members = {f"{litter.name}/{one.name}": (litter, one) for litter in LITTERS for one in litter.organisms}
    if unknown := set(given.only) - {*names, *members}:
        parser.error(f"There is no {unknown.pop()}. Name a litter, or some of: {', '.join(members)}.")

    root = given.out / f"seed-{given.seed}"
    for name, (litter, organism) in members.items():
        if given.only and not {name, litter.name} & set(given.only):
            continue
        say(f"{name}: {organism.does}")
        base = pupil(given.out / "pupil", given.dtype) if litter.schooled else innersay.load(BASE, dtype=given.dtype)
        model = teach(base, organism.curriculum, root / name, given.seed)
        request = litter.request(root / litter.name)
        innersay.run(litter.study, model, out=root / name / "run", seed=given.seed, **request)
        if litter.afterwards:
            litter.afterwards(model, root / name)
        write_tables(root)
    show((root / "table.md").read_text())


if __name__ == "__main__":
    main()
