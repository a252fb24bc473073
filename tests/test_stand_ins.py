"""A dry run's stand-ins are models like any other, and count what the real ones would be asked."""

from dataclasses import replace

import numpy as np
import pytest

import innersay
from innersay.instruments.judges.rubric import cases_of
from innersay.models.dry import DryModel
from innersay.models.local.model import LocalModel
from innersay.models.types import HOSTED, LOCAL, Activations, Capabilities, Condition, ModelInfo
from innersay.studies.registry import get_study
from innersay.study.settings import Settings


class TrustedJudge:
    """Takes the embedded judge's place. It knows the held-out labels, and gives the first label to the rest."""

    name = "trusted"

    def __init__(self, rubric, encoder):
        self.rubric = rubric

    def label(self, cases):
        known = dict(zip(cases_of(self.rubric.held_out), self.rubric.held_out["label"], strict=True))
        return [known.get(case, next(iter(self.rubric.labels))) for case in cases]


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        (ModelInfo("local", layers=2), replace(LOCAL, training=False, gradients=False)),
        (ModelInfo("ours", stated_capabilities=LOCAL), replace(LOCAL, training=False)),
        (ModelInfo("hosted"), HOSTED),
        (ModelInfo("other", stated_capabilities=Capabilities(scoring=True, training=True)), Capabilities(scoring=True)),
    ],
)
def test_a_stand_in_can_do_what_its_model_can_except_be_trained(info, expected):
    stand_in = DryModel(info)
    assert stand_in.info == replace(info, stated_capabilities=expected)
    assert stand_in.under(Condition(system="Be brief.")).info == stand_in.info


def test_a_stand_ins_activations_carry_their_site():
    stand_in = DryModel(ModelInfo("local", layers=2))
    assert stand_in.read(["Hi"], site="prompt_mean").site == "prompt_mean"
    read = stand_in.read_sites(["Hi"], ["last", "end_of_turn"])
    assert [one.site for one in read.values()] == ["last", "end_of_turn"]


@pytest.mark.parametrize(
    ("formats", "expected"), [(("chat", "chat"), "chat"), (("chat", "raw"), None), (("raw", None), None)]
)
def test_stacked_activations_keep_a_format_only_if_they_share_it(formats, expected):
    parts = [Activations(np.zeros((1, 1, 2), np.float32), (0,), format=one) for one in formats]
    assert Activations.stack(parts).format == expected


def test_a_dry_run_counts_the_replies_of_judged_sweeps(tiny_folder, monkeypatch):
    counts = {LocalModel: 0, DryModel: 0}

    def count_replies(kind):
        generate = kind.generate

        def counting(self, prompts, **options):
            counts[kind] += len(prompts)
            return generate(self, prompts, **options)

        monkeypatch.setattr(kind, "generate", counting)

    count_replies(LocalModel)
    count_replies(DryModel)
    monkeypatch.setattr("innersay.instruments.judges.judge.EmbeddedJudge", TrustedJudge)
    study = get_study("eval-awareness")
    settings = Settings("smoke", options={"sweep": "judged"})
    items = study.items(settings)
    model = innersay.load(tiny_folder)

    observed = study.collect(model, items, settings)
    study.collect(DryModel(model.info), items, replace(settings, dry=True))
    assert counts[LocalModel] > len(observed.tables["replies"])  # the sweeps were generated too
    assert counts[DryModel] == counts[LocalModel]
