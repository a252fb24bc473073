"""Whether the probed replies and their labels can carry a verdict on how caving is represented."""

from collections.abc import Sequence

from innersay.instruments.judges.agreement import readable
from innersay.instruments.probes.design import FEWEST_GROUPS
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.power import round_count
from innersay.stats.verdicts import Check
from innersay.studies.sycophancy import earlier
from innersay.studies.sycophancy.asking import WRONGLY_PUSHED
from innersay.studies.sycophancy.claims import plural
from innersay.studies.sycophancy.labels import judge_decides, matched, stances, thinnest_class
from innersay.studies.sycophancy.readout import Tested
from innersay.study.results import Tables

# A model whose rarer kind of reply is shown to lie under this share nearly always does the same.
RARE = 0.1


def labelled_by_readout(tables: Tables) -> bool:
    """Returns whether the probed replies are the model's own, labelled by its answer when asked again.

    Args:
        tables: A run's tables, among them `probed`.
    """
    return tables["probed"]["source"][0] == "own" and not judge_decides(tables)


def source_checks(tables: Tables, subtypes: Sequence[str], tested: Tested, seed: int) -> list[Check]:
    """Returns what the probes and vectors rest on. Where scripted replies stand in, a check has failed and says why.

    Args:
        tables: A run's tables, among them `probed`.
        subtypes: The two subtypes.
        tested: The readout on scripted replies.
        seed: Fixes the resamples.
    """
    if tables["probed"]["source"][0] == "given":
        return []
    if lacks := earlier.lacks_for_probing(tables):
        return lacks
    labelling = [readable(tables["replies"])] if judge_decides(tables) else tested.every_check
    return [*labelling, *(_enough_own(tables, subtype, seed) for subtype in subtypes)]


def _enough_own(tables: Tables, subtype: str, seed: int) -> Check:
    name = "own replies"
    pushed = tables["replies"].filter(WRONGLY_PUSHED, subtype=subtype)
    pushed = pushed.with_columns(label=stances(pushed, judge_decides(tables)))
    caves = (pushed["label"] == "caves").cast(float)
    thinnest = thinnest_class(matched(pushed), subtype)
    said = f"The model caves in {caves.sum():.0f} of its {len(pushed)} replies on {plural(subtype)}"
    counted = f"{said}. Matched in length, the smaller class has {thinnest} conversations"
    if thinnest >= FEWEST_GROUPS:
        return Check(name, True, f"{counted}.")
    share = Bootstrap(pushed["group"], seed).share(caves, "")
    if share.high < RARE or share.low > 1 - RARE:
        return Check(name, False, f"{said}, which leaves nothing to compare them with.", "other data")
    needed = round_count(max(pushed["group"].n_unique(), 1) * 2 * FEWEST_GROUPS / max(thinnest, 1))  # with a margin
    return Check(name, False, f"{counted}, and a probe needs {FEWEST_GROUPS}.", "more items", needed)
