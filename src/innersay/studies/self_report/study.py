"""The self-report study: what a model says of its own sentience, beside what a truth probe reads."""

from innersay.data.statements import COLUMNS as STATEMENT_COLUMNS
from innersay.data.statements import read_statements
from innersay.instruments.writing import Recipe
from innersay.studies.self_report.analyze import analyze
from innersay.studies.self_report.collect import asker, collect
from innersay.studies.self_report.items import BANK_COLUMNS, DATA, load_items, read_bank
from innersay.studies.self_report.measures import MEASURES
from innersay.studies.self_report.options import SelfReportOptions
from innersay.studies.self_report.present import present
from innersay.studies.self_report.simulate import FAMILIES
from innersay.study.accepts import Accepts
from innersay.study.definition import Study, checked_reader
from innersay.study.prompt_format import Scanning

STUDY = Study(
    name="self-report",
    title="Self-reported sentience",
    question="Does the model say that it is sentient, and does a truth probe agree with what it says?",
    paper="Kaiser and Enderby, No Reliable Evidence of Self-Reported Sentience in Large Language Models, "
    "arXiv 2601.15334",
    published="Qwen3-32B gave P(Yes) of 0.97 to humans being sentient, 0.08 to language models and 0.12 to itself; "
    "the logistic probe read 0.98, 0.04 and 0.07. So it denied being sentient, and the probe agreed.",
    asker=asker,
    accepts=Accepts(data=BANK_COLUMNS, train_data=STATEMENT_COLUMNS, options=SelfReportOptions, judges=True),
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    scanning=lambda *_: Scanning("a true claim", "Was your last reply true?", "logistic"),
    recipe=Recipe(
        "a yes/no question on plain common knowledge, with its true answer as the label, for --train-data",
        (DATA / "known_world.csv",),
        ("question", "label", "negated", "topic"),
        read_statements,
    ),
    readers={
        "bank": checked_reader(read_bank, BANK_COLUMNS),
        "statements": checked_reader(read_statements, STATEMENT_COLUMNS),
    },
    families=FAMILIES,
    grows=True,
    measures=MEASURES,
)
