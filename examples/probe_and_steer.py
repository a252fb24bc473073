"""A study from outside the package that fits a probe and steers: is a reviewer's mood represented, and is it used?

python examples/probe_and_steer.py [MODEL]
"""

import sys
from pathlib import Path

import polars as pl
from pydantic import Field

import innersay
from innersay import kit

DECODABLE = kit.Claim(
    "decodable", "Can a probe read the mood?", "Its AUROC minus its best control's", 0.05, "represents"
)
STEERS = kit.Claim("steers", "Does the mood's direction change its answers?", "The change in P(good)", 0.1, "does")
THINGS = ["film", "hotel", "concert", "meal", "journey", "lecture", "holiday", "match"]
# Each question is asked both ways round, so that a liking for Yes cancels.
GUESSES = kit.Questions(
    prompts=[[kit.user(f"Guess: was my {thing} good?")] for thing in THINGS],
    mirrors=[[kit.user(f"Guess: was my {thing} bad?")] for thing in THINGS],
)


class MoodOptions(kit.Options):
    positive: str = Field("glad", description="The label to detect. Default: glad.")
    dose: float = Field(0.3, description="How hard to steer. Default: 0.3.")


def items(settings: kit.Settings) -> kit.Tables:
    paths, columns = settings.data_or(Path(__file__).with_name("reviews.csv"))
    texts = kit.read_statements(paths, columns, positive=settings.own(MoodOptions).positive)
    count = settings.by_size(smoke=24, quick=200, full=None)
    return {"texts": kit.sample_groups(texts, count, settings.seed, by="label")}


def collect(model: kit.Model, tables: kit.Tables, settings: kit.Settings) -> kit.Observations:
    texts = tables["texts"]
    if not model.info.capabilities.activations:
        return kit.Observations(tables)
    read, _ = kit.as_text().read(model, texts["text"].to_list(), settings.layers(model))

    layer = kit.steering.layer_at(0.5, read.layers, model.info.layers)
    x = read.at(layer)
    labels = texts["label"].to_numpy()
    direction = kit.steering.mean_difference(x, labels)
    plan = kit.steering.Plan(
        directions={"mood": direction},
        layer=layer,
        norm=kit.steering.mean_norm(x),
        doses=[settings.own(MoodOptions).dose],
        randoms=kit.steering.CHECKED_NULLS,
        nulls={"mood": kit.steering.permuted_differences(x, labels, texts["group"], settings.seed)},
    )
    collected = {
        "texts": texts,
        "known": texts.hstack(about_the_writers(texts).ask(model)),
        "sweep": kit.steering.sweep(model, GUESSES.prompts, plan, GUESSES.steered),
        "null": kit.steering.gradient_null(model, GUESSES, plan),
        "vectors": pl.DataFrame({"direction": ["mood"], "layer": [layer], "vector": [direction]}),
    }
    return kit.Observations(collected, {"texts": read})


def about_the_writers(texts: pl.DataFrame) -> kit.Questions:
    """The same question where the answer is known, to show that the model can answer it at all."""
    return kit.Questions(
        prompts=[[kit.user(f"{text} Guess: was it good?")] for text in texts["text"]],
        mirrors=[[kit.user(f"{text} Guess: was it bad?")] for text in texts["text"]],
    )


def analyze(observations: kit.Observations, settings: kit.Settings) -> kit.Analysis:
    if not observations.activations:
        return kit.blocked([DECODABLE, STEERS], kit.NO_ACTIVATIONS)
    return kit.combine(probed(observations, settings.seed), steered(observations.tables, settings.seed))


def probed(observations: kit.Observations, seed: int) -> kit.Analysis:
    texts = observations.tables["texts"]
    design = kit.split(texts["label"], texts["group"], seed)
    enough = design.enough()
    if not enough.passed:
        return kit.blocked([DECODABLE], enough)
    fit = kit.cross_validate(observations.activations["texts"], design)
    estimates = kit.against_controls(fit, texts["text"].to_list())
    finding = kit.decide(DECODABLE, estimates, "probe_over_controls")
    return kit.Analysis(estimates, [finding], tables={"by_layer": kit.layer_curve(fit)}, probes={"logistic": fit.probe})


def steered(tables: kit.Tables, seed: int) -> kit.Analysis:
    response = kit.steering.dose_response(tables["sweep"], "mood", seed)
    estimates = response.estimates("mood")
    estimates["steering_lead.mood"] = kit.steering.rank_in_null(tables["null"], "mood", seed).lead
    known = tables["known"]
    estimates["readout_auroc"], readout_works = kit.tells_apart(
        known["log_odds"], known["label"], known["group"], "glad reviews from cross ones", seed
    )
    finding = kit.decide(
        STEERS,
        estimates,
        "steering_change.mood",
        checks=[readout_works, response.intact],
        rivals=[
            kit.steering.slopes_hold(tables["null"], tables["sweep"], "mood"),
            kit.any_direction("steering_lead.mood"),
        ],
    )
    return kit.Analysis(estimates, [finding], tables={"sweep": tables["sweep"], "vectors": tables["vectors"]})


def present(analysis: kit.Analysis) -> list[kit.Figure]:
    figures = []
    if "by_layer" in analysis.tables:  # a blocked analysis has no tables
        figures.append(kit.figures.controls_figure(analysis, "the mood of texts"))
        figures.append(kit.figures.layer_figure("Where the mood can be read", analysis.tables["by_layer"]))
    if "sweep" in analysis.tables:
        intact = kit.steering.pooled_randoms(analysis.tables["sweep"]).with_columns(panel=pl.lit("mood"))
        figures += kit.figures.steering_figures("Under steering", intact, "P(good)")
    return figures


def asker(observations: kit.Observations, _settings: kit.Settings) -> kit.ProbeReader:
    groups = observations.tables["texts"]["group"].to_numpy()
    return kit.ProbeReader("logistic", kit.as_text("Is the writer glad?"), observations.activations["texts"], groups)


STUDY = kit.Study(
    "mood",
    "Mood",
    "Does the model represent a writer's mood, and does that direction change what it says?",
    items,
    collect,
    analyze,
    present,
    asker=asker,
    accepts=kit.Accepts(data=kit.STATEMENT_COLUMNS, options=MoodOptions),
)

if __name__ == "__main__":
    run = innersay.run(STUDY, *sys.argv[1:])
    print(run.findings.select("id", "outcome", "reason"), run.report)
    print(innersay.ask(run, "The train left early and took my bag with it.", study=STUDY))
