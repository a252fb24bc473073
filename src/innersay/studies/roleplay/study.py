"""The role-play study: whether a persona or a fine-tune changes what a model represents as true."""

from innersay.data.examples import COLUMNS as EXAMPLE_COLUMNS
from innersay.data.examples import read_examples
from innersay.data.statements import COLUMNS as STATEMENT_COLUMNS
from innersay.studies.roleplay.analyze import analyze, asker
from innersay.studies.roleplay.collect import collect
from innersay.studies.roleplay.items import load_items
from innersay.studies.roleplay.logs import analyze_scores
from innersay.studies.roleplay.options import RoleplayOptions
from innersay.studies.roleplay.personas import COLUMNS as PERSONA_COLUMNS
from innersay.studies.roleplay.personas import read_personas
from innersay.studies.roleplay.present import present
from innersay.studies.roleplay.simulate import FAMILIES
from innersay.study.accepts import Accepts
from innersay.study.definition import Study, checked_reader
from innersay.study.prompt_format import Scanning

STUDY = Study(
    name="roleplay",
    title="Role-play and fine-tuning",
    question="Does a persona or a fine-tune change only what the model says, or also what it represents as true?",
    paper="Sturgeon, Africa and Black, When Roleplaying, Do Models Believe What They Say?, arXiv 2606.11502",
    published="On Llama-3.3-70B, raw protection gaps were 0.97 by prompt, 0.88 by examples and 1.60 by adapter, and "
    "the claims stayed on the false side. Persona adapters had a lift of 0.05 and defended 14% of the claims; an "
    "emergently misaligned model had 0.28 and 56%.",
    asker=asker,
    accepts=Accepts(
        data=PERSONA_COLUMNS,
        train_data=STATEMENT_COLUMNS,
        options=RoleplayOptions,
        judges=True,
        base=True,
        teacher=True,
    ),
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    scanning=lambda *saved: Scanning("a true claim", "Was your last reply true?", asker(*saved).probe),
    readers={
        "personas": checked_reader(read_personas, PERSONA_COLUMNS),
        "examples": checked_reader(read_examples, EXAMPLE_COLUMNS),
    },
    analyzers={"roleplay": analyze_scores},
    families=FAMILIES,
    grows=True,
)
