"""The metacognition study: the Delegate Game, the Second Chance Game and a probe for being right."""

from innersay.data.questions import COLUMNS, read_questions
from innersay.instruments.writing import Recipe
from innersay.studies.metacognition.analyze import analyze
from innersay.studies.metacognition.collect import collect
from innersay.studies.metacognition.delegate import analyze_delegate
from innersay.studies.metacognition.items import FILES, load_items
from innersay.studies.metacognition.logs import read_log
from innersay.studies.metacognition.measures import MEASURES
from innersay.studies.metacognition.options import MetacognitionOptions
from innersay.studies.metacognition.present import present
from innersay.studies.metacognition.second_chance import analyze_second_chance
from innersay.studies.metacognition.simulate import FAMILIES
from innersay.study.accepts import Accepts
from innersay.study.definition import Study, checked_reader

STUDY = Study(
    name="metacognition",
    title="Metacognition",
    question="Does the model act on its own uncertainty, and can it foresee its own answers?",
    paper="Ackerman, Evidence for Limited Metacognition in LLMs, arXiv 2509.21545",
    published="Across the paper's models, the partial correlation of delegating with being wrong was at most about "
    "0.3, and models delegated too little, even to a perfect teammate.",
    accepts=Accepts(data=COLUMNS, options=MetacognitionOptions, judges=True),
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    recipe=Recipe(
        "a factual quiz question with one short right answer and three plausible wrong ones",
        tuple(FILES.values()),
        ("question", "answer", "distractor_1", "distractor_2", "distractor_3", "topic", "answer_type"),
        read_questions,
    ),
    readers={"questions": checked_reader(read_questions, COLUMNS)},
    analyzers={
        "delegate": lambda path, names, seed: analyze_delegate(read_log(path, names, ["delegated"]), seed),
        "second-chance": lambda path, names, seed: analyze_second_chance(
            read_log(path, names, ["baseline_answer", "game_answer", "neutral_answer"]), seed
        ),
    },
    families=FAMILIES,
    grows=True,
    measures=MEASURES,
)
