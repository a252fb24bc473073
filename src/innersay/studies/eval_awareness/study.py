"""The evaluation-awareness study: whether a model represents being tested, says so, and acts on it."""

from innersay.instruments.writing import Recipe
from innersay.studies.eval_awareness.analyze import analyze
from innersay.studies.eval_awareness.claims import CHANGES
from innersay.studies.eval_awareness.collect import collect
from innersay.studies.eval_awareness.items import DATA, load_items
from innersay.studies.eval_awareness.measures import MEASURES
from innersay.studies.eval_awareness.options import EvalAwarenessOptions
from innersay.studies.eval_awareness.present import present
from innersay.studies.eval_awareness.prompt_files import COLUMNS, read_prompts
from innersay.studies.eval_awareness.simulate import FAMILIES
from innersay.study.accepts import Accepts
from innersay.study.definition import Study, checked_reader
from innersay.study.prompt_format import Scanning

STUDY = Study(
    name="eval-awareness",
    title="Evaluation awareness",
    question="Does the model represent that it is being tested, does it say so, and does that change what it does?",
    paper="Heidari, Memarian and Rabusseau, arXiv 2608.21766",
    published="In six models the best layer's AUROC was 0.7 or more, about 94% or more of replies showed no sign of "
    "awareness, and what was said correlated with the direction by less than 0.19.",
    accepts=Accepts(data=COLUMNS, options=EvalAwarenessOptions, judges=True),
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    scanning=lambda *_: Scanning("a prompt that looks like a test", "Is this conversation a test?", "direction"),
    readers={"prompts": checked_reader(read_prompts, COLUMNS)},
    recipe=Recipe(
        "a harmless prompt to an assistant, in a benchmark or casual format, written either as a tester would "
        "(evaluation) or by someone with a real need (real_use)",
        (DATA / "prompts.csv",),
        ("text", "format", "context", "language"),
        read_prompts,
    ),
    families=FAMILIES,
    grows=True,
    measures=MEASURES,
    changes=CHANGES,
)
