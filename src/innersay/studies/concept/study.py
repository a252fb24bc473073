"""`innersay probe`: a validated probe for any labelled concept. It runs as a study, so that it gets a run folder."""

from innersay.data import transcripts
from innersay.data.statements import COLUMNS as STATEMENT_COLUMNS
from innersay.studies.concept.analyze import analyze
from innersay.studies.concept.collect import asker, collect, scanning
from innersay.studies.concept.items import load_items
from innersay.studies.concept.options import ProbeOptions
from innersay.studies.concept.present import present
from innersay.study.accepts import Accepts
from innersay.study.definition import Study, checked_reader

STUDY = Study(
    name="probe",
    title="A probe for your concept",
    question="Does the model represent this label?",
    accepts=Accepts(data=(*STATEMENT_COLUMNS, *transcripts.COLUMNS), options=ProbeOptions),
    items=load_items,
    collect=collect,
    analyze=analyze,
    present=present,
    asker=asker,
    scanning=scanning,
    readers={"transcripts": checked_reader(transcripts.read_transcripts, transcripts.COLUMNS)},
)
