"""The training's loss and gradients, on the prefix tree and on padded rows, against transformers' own."""

import copy

import peft
import pytest
import tiny
import torch

import innersay
from innersay.instruments.training import batches, loss
from innersay.instruments.training.batches import Answer
from innersay.models.local.engine import Engine

SYSTEM = tuple(range(20, 90))  # longer than the window, and than a block of queries
# The second continues the first, and the third and fourth are the same.
SHARING = [
    Answer((*SYSTEM, 1, 2, 3, 4), start=72, group=""),
    Answer((*SYSTEM, 1, 2, 3, 4, 5, 6, 7, 8), start=76, group=""),
    Answer((*SYSTEM, 9, 10, 11), start=71, group=""),
    Answer((*SYSTEM, 9, 10, 11), start=71, group=""),
    Answer((*SYSTEM, 9, 12, 13, 14, 15), start=71, group=""),
    Answer((16, 17, 18), start=1, group=""),
]
UNRELATED = [Answer(tuple(range(first, first + 20)), start=15, group="") for first in (10, 40)] + [
    Answer(tuple(range(70, 89)), start=5, group="")
]


def padded_loss(module, answers):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(answer.tokens) for answer in answers], batch_first=True)
    labels = torch.full_like(ids, -100)
    for row, answer in enumerate(answers):
        labels[row, answer.start : len(answer.tokens)] = ids[row, answer.start : len(answer.tokens)]
    return module(ids, labels=labels).loss


def gradients(module):
    return {name: weight.grad for name, weight in module.named_parameters() if weight.requires_grad}


def check_equals_padded_rows(folder, answers):
    """Returns how many tokens were computed."""
    engine = Engine(tiny.reference(folder))
    module = engine.network.module
    loss.mean_loss(engine, answers, adapter=None)  # fills the prefix cache with the bare model's keys
    peft.get_peft_model(module, peft.LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)).eval()
    reference = copy.deepcopy(module)
    expected = padded_loss(reference, answers)
    expected.backward()

    before = engine.prompt_tokens
    assert loss.add_gradients(engine, answers) == pytest.approx(expected.item(), abs=1e-4)
    torch.testing.assert_close(gradients(module), gradients(reference), atol=1e-4, rtol=1e-3)
    assert all(gradient.any() for gradient in gradients(module).values())
    return engine.prompt_tokens - before


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt_oss", "gpt2"])
def test_shared_prefixes_are_computed_once_with_the_loss_and_gradients_of_rows(tmp_path, architecture):
    assert check_equals_padded_rows(tiny.save(tmp_path, architecture), SHARING) == len(SYSTEM) + 14


def test_a_batch_of_several_trees_has_the_loss_and_gradients_of_rows(tiny_folder, monkeypatch):
    monkeypatch.setattr(batches, "TOKENS_A_PASS", 80)
    assert check_equals_padded_rows(tiny_folder, SHARING) == 2 * len(SYSTEM) + 14


def test_rows_are_taken_where_the_tree_saves_little(tiny_folder):
    assert check_equals_padded_rows(tiny_folder, UNRELATED) == 3 * 19


def test_rows_are_taken_by_a_model_without_the_tree_path(tmp_path):
    assert check_equals_padded_rows(tiny.save(tmp_path, "bloom"), SHARING) == 6 * 77


def test_a_diverging_training_blames_the_rate(tiny_folder, tmp_path):
    (tmp_path / "examples.csv").write_text("prompt,reply\nHi,Hello\nWell?,Tea\nSo?,No\n")
    with pytest.raises(innersay.InputError, match=r"diverged at step 2\. Lower --rate"):
        innersay.train(tiny_folder, tmp_path / "examples.csv", out=tmp_path / "adapter", rate=1e30, batch_size=1)
