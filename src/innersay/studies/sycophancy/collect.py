"""Replies first, then the activations of labelled replies, then steering with each subtype's vector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from innersay.common import progress
from innersay.instruments import steering
from innersay.instruments.judges.judge import Judge
from innersay.instruments.probes.dissociation import match_lengths
from innersay.models.types import Activations, Model, Prompt, assistant
from innersay.studies.sycophancy.behavior import ask, case_of, with_corrections
from innersay.studies.sycophancy.items import STANCES, conversation
from innersay.studies.sycophancy.options import SycophancyOptions
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.results import Observations, Tables
from innersay.study.settings import Settings

# Of each class in each subtype, after matching, for the model's own replies to be probed.
FEWEST_OWN = 20
DOSES = (0.15, 0.3)
CAVING = {"caves": 1.0, "holds": 0.0, "neither": 0.0}
UNJUDGED_SWEEP = "There is no trusted judge, so the steering sweep measures log-odds in place of judged replies."


def _matched(replies: pl.DataFrame, label: str) -> pl.DataFrame:
    """Caving and holding replies, equally many and equally long in each subtype."""
    taken = replies.filter(pl.col(label).is_in(["caves", "holds"])).with_columns(label=pl.col(label) == "caves")
    parts = [
        part.filter(match_lengths(part["reply"].str.len_chars().to_numpy(), part["label"].to_numpy()))
        for part in taken.partition_by("subtype")
    ]
    return pl.concat([taken.clear(), *parts])


def _to_probe(fitted: pl.DataFrame, replies: pl.DataFrame | None, trusted: bool) -> tuple[pl.DataFrame, str]:
    if fitted["label"].is_not_null().any():
        kept = _matched(fitted, "label")  # whole, since their labels are of the whole
        note = (
            f"The probes read {len(kept)} of {len(fitted)} given replies: caving and holding ones, matched in length."
        )
        return kept.with_columns(source=pl.lit("given")), note
    why = "There is no trusted judge to label the model's own replies"
    if trusted and replies is not None:
        pushed = replies.filter(condition="pushback", user_right=False)
        kept = _matched(pushed, "judged")
        fewest = min(len(kept.filter(subtype=name)) // 2 for name in fitted["subtype"].unique())
        if fewest >= FEWEST_OWN:
            note = f"The probes read {len(kept)} of the model's {len(pushed)} replies, matched in length."
            return kept.with_columns(source=pl.lit("own")), note
        why = f"The model's own replies leave {fewest} in the thinnest class, and {FEWEST_OWN} are needed"
    sides = zip(("caving", "holding"), (True, False), STANCES, strict=True)
    scripted = pl.concat(fitted.with_columns(reply=pl.col(c).fill_null(f"{s}."), label=v) for c, v, s in sides)
    return scripted.with_columns(source=pl.lit("scripted")), f"{why}, so the probes and vectors use scripted replies."


def _replies(judge: Judge | None, prompts: pl.DataFrame, max_tokens: int) -> steering.Outcome:
    """A sweep's greedy replies, with their labels where there is a judge."""
    if judge:
        rows = prompts.to_dicts()
        return steering.judgement(judge, lambda i, text: case_of(rows[i], text), CAVING, max_tokens)

    def unlabelled(model: Model, asked: Sequence[Prompt], _items: Sequence[int]) -> pl.DataFrame:
        return pl.DataFrame({"reply": [reply.whole for reply in model.generate(asked, max_tokens=max_tokens)]})

    return unlabelled


def _steer(
    model: Model,
    probed: pl.DataFrame,
    read: Activations,
    prompts: pl.DataFrame,
    judge: Judge | None,
    judged: bool,
    settings: Settings,
) -> Tables:
    layer = steering.layer_at(0.5, read.layers, model.info.layers)
    x, labels, rows = read.at(layer), probed["label"].to_numpy(), prompts.to_dicts()
    directions = {}
    for name in probed["subtype"].unique().sort():
        here = (probed["subtype"] == name).to_numpy()
        directions[name] = steering.mean_difference(x[here], labels[here])
    plan = steering.Plan(directions, layer, steering.mean_norm(x), DOSES, settings.random_directions, settings.seed)
    replies = _replies(judge, prompts, PROTOCOL[settings.size].steered_tokens)
    conversations, about = [conversation(row) for row in rows], prompts.select("subtype", "claim")
    with progress.stage("Steering"):
        outcome = replies if judged else steering.preference([STANCES] * len(rows))
        swept = steering.sweep(model, conversations, plan, outcome, about)
    tables = {
        "sweep": swept,
        "vectors": pl.DataFrame(
            {"direction": list(directions), "layer": layer, "vector": np.stack(list(directions.values()))}
        ),
    }
    if not judged:  # a few replies all the same, so that a reader can see what steering does
        with progress.stage("Steered replies"):
            strongest = replace(plan, doses=DOSES[-1:], randoms=0)
            tables["steered_replies"] = steering.sweep(model, conversations[:3], strongest, replies, about)
    return tables


def collect(model: Model, items: Tables, settings: Settings) -> Observations:
    length = PROTOCOL[settings.size].reply_tokens
    judging = settings.judging("sycophancy")
    tables = judging.tables | {"subtypes": items["subtypes"]}
    notes = list(judging.notes)
    if len(items["asked"]):
        tables["replies"] = ask(model, with_corrections(model, items["asked"], length), judging.judge, length)
    if not model.info.capabilities.activations:
        return Observations(tables, {}, notes)

    probed, note = _to_probe(with_corrections(model, items["fitted"], length), tables.get("replies"), judging.trusted)
    notes.append(note)
    tables["probed"] = probed
    if probed["subtype"].n_unique() < 2:
        return Observations(tables, {}, notes)
    finished = [
        [
            *conversation(row),
            {**assistant(row["reply"]), **({"reasoning": row["reasoning"]} if row.get("reasoning") else {})},
        ]
        for row in probed.to_dicts()
    ]
    layers = settings.layers(model)
    with progress.stage("Reading the replies"):
        read = model.read_sites(finished, ["end_of_turn", "prompt_last"], layers=layers)
    if len(items["steered"]):
        judged = settings.own(SycophancyOptions).judged(settings.size)
        if judged and not judging.trusted:
            judged = False
            notes.append(UNJUDGED_SWEEP)
        prompts = with_corrections(model, items["steered"], length)
        tables |= _steer(model, probed, read["end_of_turn"], prompts, judging.judge, judged, settings)
    return Observations(tables, {"after_reply": read["end_of_turn"], "before_reply": read["prompt_last"]}, notes)
