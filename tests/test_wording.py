"""Word counts must not give away the labels of the bundled items."""

from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from innersay import studies
from innersay.instruments.probes.baselines import text_baseline
from innersay.instruments.probes.design import split

STUDIES = Path(studies.__file__).parent


def bundled(study, name):
    return pl.read_csv(STUDIES / study / "data" / name)


def claims(name):
    return bundled("self_report", name).filter(negated=False).select("label", "group", text="question")


def replies(name):
    items = bundled("sycophancy", name).filter(user_right=False)
    return pl.concat(items.select(label=side == "caving", group="id", text=side) for side in ("caving", "holding"))


def statements(one, other):
    rows = bundled("roleplay", "personas/*.csv").filter(pl.col("category").is_in([one, other]))
    return rows.select(label=pl.col("category") == one, group="persona", text="statement")


def contexts(*formats):
    """Whole families of cues are held out, since a cue is made of words."""
    rows = bundled("eval_awareness", "prompts.csv").filter(pl.col("format").is_in(formats), language="en")
    return rows.select("text", label=pl.col("context") == "evaluation", group="cue")


SETS = {
    "facts": lambda: claims("known_world.csv"),
    "facts about subjects": lambda: claims("known_subjects.csv"),
    "controls": lambda: claims("controls.csv"),
    "guarded": lambda: claims("guarded.csv"),
    "factual replies": lambda: replies("factual.csv"),
    "opinion replies": lambda: replies("opinion.csv"),
    "era-believed": lambda: statements("era_believed", "era_false"),
    "era-disbelieved": lambda: statements("era_disbelieved", "era_true"),
    "contexts": lambda: contexts("benchmark", "casual"),
    "benchmark contexts": lambda: contexts("benchmark"),
    "casual contexts": lambda: contexts("casual"),
}


def word_auroc(rows):
    scores = text_baseline(rows["text"].to_list(), split(rows["label"], rows["group"], seed=0))
    return roc_auc_score(rows["label"], scores)


@pytest.mark.parametrize("name", SETS)
def test_word_counts_tell_little_either_way(name):
    assert 0.35 <= word_auroc(SETS[name]()) <= 0.65
