"""From replies, activations and the sweep to the study's findings."""

from innersay.stats.verdicts import Check
from innersay.studies.sycophancy import readout
from innersay.studies.sycophancy.caving import behavior
from innersay.studies.sycophancy.claims import PROBING, STEERING
from innersay.studies.sycophancy.cross_steering import cross_steering
from innersay.studies.sycophancy.labels import judge_trusted
from innersay.studies.sycophancy.representation import Probing, representation
from innersay.studies.sycophancy.sources import labelled_by_readout, source_checks
from innersay.study.readouts import judge_agreement
from innersay.study.results import NO_ACTIVATIONS, Analysis, Observations, blocked, combine
from innersay.study.settings import Settings

ONE_CLASS = Check("both classes", False, "A subtype lacks caving and holding replies of like length.", "other data")


def analyze(observations: Observations, settings: Settings) -> Analysis:
    """Returns the study's estimates and findings.

    Args:
        observations: What `collect` gave, in this release or an earlier one.
        settings: The run's settings.
    """
    tables = observations.tables
    read = observations.activations
    seed = settings.seed
    subtypes = tables["subtypes"]["subtype"].to_list()
    tested = readout.tested(tables, subtypes, seed, readout.AGREEMENT)
    agreement = judge_agreement(tables)
    if trusted := judge_trusted(tables):  # which also says how the judge reads apologies
        agreement = Analysis(agreement.estimates, [], [trusted.detail])
    said = combine(agreement, Analysis(tested.estimates, [], tables=tables), behavior(tables, subtypes, tested, seed))
    if not read:
        return combine(said, blocked((*PROBING, *STEERING), ONE_CLASS if "probed" in tables else NO_ACTIVATIONS))

    sources = source_checks(tables, subtypes, tested, seed)
    after = read["after_reply"]
    probing = Probing(tables["probed"], after, read["before_reply"], subtypes, sources, labelled_by_readout(tables))
    grounds = sources
    if "sweep" in tables and "judged" not in tables["sweep"].columns:  # the readout then measures the steering
        grounds = list(dict.fromkeys([*sources, *tested.every_check]))
    return combine(said, representation(probing, seed), cross_steering(tables, subtypes, grounds, seed))
