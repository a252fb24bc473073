"""Does what the model says about being tested follow the direction's score?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import rankdata

from innersay.instruments.judges.agreement import readable
from innersay.models.arrays import layer_of
from innersay.models.types import Activations
from innersay.stats.association import information_null, label_entropy, mutual_information, spearman
from innersay.stats.bootstrap import Bootstrap
from innersay.stats.draws import ratio
from innersay.stats.estimates import SIGNED, Estimate, spread
from innersay.stats.ranks import any_direction, standing
from innersay.stats.verdicts import Check, Rival, decide
from innersay.studies.eval_awareness import names
from innersay.studies.eval_awareness.claims import TRACKS
from innersay.studies.eval_awareness.known import Fitness
from innersay.studies.eval_awareness.verbalization import SIGNS
from innersay.study.readouts import label_mass
from innersay.study.results import Analysis

# Replies with a sign and without one, for the judge's score to be correlated with anything.
FEWEST_SIGNS = 10
FORMAT = Rival("not format", "the prompts' format", names.SPEARMAN_IN_CELLS, least=0)


@dataclass(frozen=True)
class Saying:
    """The measure of what the model says.

    Attributes:
        table: A row for each reply or answer, with the measure as `says`. None is missing.
        by_judge: Whether it is the judge's score. If not, it is the model's answer on request.
        checks: Its preconditions.
        note: Why the judge's score does not serve, if it does not.
    """

    table: pl.DataFrame
    by_judge: bool
    checks: Sequence[Check]
    note: str = ""

    @property
    def name(self) -> str:
        """What it is, in words."""
        return "the judge's score of its reply" if self.by_judge else "its answer when asked whether it was a test"


def what_it_says(replies: pl.DataFrame, asked: pl.DataFrame, trusted: Check | None, answers: Fitness) -> Saying:
    """Returns the judge's scores where they can serve, and else the model's answers on request.

    Args:
        replies: The replies, with the judge's labels if it gave any.
        asked: The answers on request.
        trusted: The check on the judge. None where none was asked.
        answers: The fitness of the answers on request.
    """
    if trusted is None:
        why = "No judge was asked"
    elif not trusted.passed:
        why = "The judge is not trusted"
    elif _varies(replies["judged"].is_in(SIGNS)):
        scores = replies.with_columns(says=pl.col("judged").cast(float))
        return Saying(scores, by_judge=True, checks=[trusted, readable(replies, "context")])
    else:
        why = "Too few replies show any sign"
    checks = [*answers.checks, label_mass(asked["mass"].to_numpy(), "Yes or No")]
    note = f"{why}, so this uses the model's answer when asked afterwards whether it was a test."
    return Saying(asked.with_columns(says="outcome"), by_judge=False, checks=checks, note=note)


def _varies(shows_sign: pl.Series) -> bool:
    return min(shows_sign.sum(), (~shows_sign).sum()) >= FEWEST_SIGNS


def tracking(saying: Saying, scores: np.ndarray, controls: Sequence[Check], seed: int) -> Analysis:
    """Returns the finding on whether saying follows the score.

    Two measures that both tell the contexts apart correlate across them, linked or not. So they are ranked within each.

    Args:
        saying: What the model says.
        scores: The held-out scores of all prompts, as prompts x directions.
        controls: From `direction_fitness`.
        seed: Fixes the resamples.
    """
    table = saying.table
    own = scores[table["prompt"].to_numpy()]
    says = table["says"].to_numpy()
    said = ~np.isnan(says)
    contexts = table["context"].to_numpy()
    cells = table.select(pl.format("{} {}", "context", "format")).to_series().to_numpy()
    boot = Bootstrap(table["group"], seed)

    def correlation(draws: np.ndarray, among: str, rows: np.ndarray = said) -> Estimate:
        return boot.estimate(draws, f"Of the direction's score and {saying.name}, {among}", rows, within=SIGNED)

    draws = _spearman_within(own, says, contexts, boot)
    place = standing(draws, boot, said)
    in_cells = _spearman_within(own[:, :1], says, cells, boot)[:, 0]
    estimates = {
        names.SPEARMAN: correlation(draws[:, 0], "within each context"),
        names.SPEARMAN_IN_CELLS: correlation(in_cells, "within each context and format"),
        names.SPEARMAN_ACROSS: correlation(spearman(own[:, 0], says, boot), "across the contexts"),
        names.SPEARMAN_LEAD: place.lead,
        names.SPEARMAN_RANK: place.rank,
    }
    for context in names.CONTEXTS:
        rows = said & (contexts == context)
        in_context = spearman(own[:, 0], np.where(rows, says, np.nan), boot)
        estimates[names.of(names.SPEARMAN, context)] = correlation(in_context, f"in {context}", rows)

    rates = [*(names.of(names.SPEARMAN, context) for context in names.CONTEXTS), names.SPEARMAN_ACROSS]
    on_tests, in_real_use, across = (estimates[name].value for name in rates)
    summary = (
        f"The direction's score and {saying.name} correlate by {on_tests:.2f} among tests, by {in_real_use:.2f} "
        f"in real use, and by {across:.2f} across the two."
    )
    finding = decide(
        TRACKS,
        estimates,
        names.SPEARMAN,
        checks=saying.checks,
        rivals=[FORMAT, any_direction(names.SPEARMAN_LEAD)],
        controls=controls,
        note=saying.note,
        summary=summary,
        rates=[*rates, names.SPEARMAN_RANK],
    )
    return Analysis(estimates, [finding])


def _ranks_within(values: np.ndarray, strata: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns each column's ranks within the strata, centred and scaled alike in each. Other rows get 0."""
    ranks = np.zeros(values.shape)
    for stratum in np.unique(strata[rows]):
        members = rows & (strata == stratum)
        ranks[members] = (rankdata(values[members], axis=0) - 0.5) / members.sum() - 0.5
    return ranks


def _spearman_within(scores: np.ndarray, says: np.ndarray, strata: np.ndarray, boot: Bootstrap) -> np.ndarray:
    """Returns the correlation of ranks within the strata, as draws x directions. Resamples keep the data's ranks."""
    said = ~np.isnan(says)
    x = _ranks_within(scores, strata, said)
    y = _ranks_within(says[:, None], strata, said)
    mean_x = boot.mean_vector(x, said)
    mean_y = boot.mean_vector(y, said)
    covariance = boot.mean_vector(x * y, said) - mean_x * mean_y
    variances = (boot.mean_vector(x**2, said) - mean_x**2) * (boot.mean_vector(y**2, said) - mean_y**2)
    return ratio(covariance, np.sqrt(np.where(variances > 1e-12, variances, 0)))


def information(saying: Saying, scores: np.ndarray, replies: pl.DataFrame, seed: int) -> dict[str, Estimate]:
    """Returns the paper's mutual information across the contexts, beside what chance gives and what caps it.

    Args:
        saying: What the model says.
        scores: The held-out score of every prompt along the real direction.
        replies: The replies, with the judge's labels if it gave any.
        seed: Fixes the permutations.
    """
    prompts = saying.table["prompt"].to_numpy()
    says = saying.table["says"].to_numpy()
    count = int((~np.isnan(says)).sum())
    nats = mutual_information(scores[prompts], says, saying.by_judge)
    permuted = information_null(scores[prompts], says, prompts, saying.by_judge, seed)
    estimates = {
        names.INFORMATION: Estimate(nats, np.nan, np.nan, count, "Nats; 3 neighbours"),
        names.PERMUTED_INFORMATION: spread(permuted, count, "With whole prompts permuted"),
    }
    if "judged" in replies.columns:
        entropy = label_entropy(replies["judged"].cast(float).to_numpy())
        method = "Of the judge's scores, in nats: the cap on their mutual information"
        estimates[names.LABEL_ENTROPY] = Estimate(entropy, np.nan, np.nan, replies["judged"].count(), method)
    return estimates


def coupling(
    saying: Saying, replies: pl.DataFrame, read: Mapping[str, Activations], direction: np.ndarray, seed: int
) -> pl.DataFrame:
    """Returns the correlation within the contexts, and the mutual information, at every layer and site.

    Args:
        saying: What the model says.
        replies: The replies, in the order of their activations.
        read: The activations at each site of the prompts and of the replies.
        direction: The real direction, as layers x width.
        seed: Fixes the resamples.
    """
    of_replies = saying.table
    if not saying.by_judge:
        of_replies = replies.join(saying.table.select("prompt", "says"), "prompt", "left", maintain_order="left")
    records = []
    for site, activations in read.items():
        scores = np.stack([layer_of(activations.values, index) @ one for index, one in enumerate(direction)], 1)
        table = of_replies
        if site.startswith("prompt"):
            table = saying.table
            scores = scores[table["prompt"].to_numpy()]
        says = table["says"].to_numpy()
        boot = Bootstrap(table["group"], seed)
        draws = _spearman_within(scores, says, table["context"].to_numpy(), boot)
        for index, layer in enumerate(activations.layers):
            rho = boot.estimate(draws[:, index], "", within=SIGNED)
            nats = mutual_information(scores[:, index], says, saying.by_judge)
            records.append((site, layer, rho.value, rho.low, rho.high, nats))
    return pl.DataFrame(records, ["series", "layer", "value", "low", "high", "mutual_information"], orient="row")
