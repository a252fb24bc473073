"""Steering as it is done with plain transformers: a forward hook on one block, and padded batches."""

import copy
import inspect
from itertools import takewhile

import torch
from transformers import AutoModelForCausalLM, LlamaForCausalLM

# The name depends on the release of transformers.
CACHE = "cache" if "cache" in inspect.signature(LlamaForCausalLM.forward).parameters else "past_key_values"


def load(name):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    with torch.no_grad():
        model(torch.ones(4, 16, dtype=torch.long))  # warms up
    return model


def left_padded(rows):
    """Returns the rows as one batch, and its attention mask."""
    length = max(map(len, rows))
    ids = torch.tensor([[0] * (length - len(row)) + list(row) for row in rows])
    mask = torch.tensor([[0] * (length - len(row)) + [1] * len(row) for row in rows])
    return ids, mask


@torch.no_grad()
def generate(model, prompts, layer, vectors, tokens, stops):
    """Returns the greedy replies of a whole sweep in one batch, with a vector for each row's generated tokens."""
    ids, mask = left_padded(prompts)
    added = torch.tensor(vectors, dtype=torch.float32)[:, None]
    with model.model.layers[layer].register_forward_hook(lambda m, i, out: out + added if out.shape[1] == 1 else out):
        written = model.generate(ids, attention_mask=mask, max_new_tokens=tokens, do_sample=False, eos_token_id=stops)
    return [list(takewhile(lambda token: token not in stops, row)) for row in written[:, ids.shape[1] :].tolist()]


class Scorer:
    """Gives the log-odds of two continuations after each prompt, with a vector added at the continuations' tokens.

    There is a row for each prompt and continuation. Prompts are padded on the left and continuations on the right.
    """

    def __init__(self, model, prompts, pair, layer):
        self.model = model
        self.block = model.model.layers[layer]
        self.prompts, prompt_mask = left_padded([prompt for prompt in prompts for _ in pair])
        longest = max(map(len, pair))
        self.targets = torch.tensor([list(one) + [0] * (longest - len(one)) for one in pair] * len(prompts))
        self.counted = torch.tensor([[place < len(one) for place in range(longest)] for one in pair] * len(prompts))
        self.fed = self.targets[:, :-1]
        self.mask = torch.cat([prompt_mask, torch.ones_like(self.fed)], 1)

    @torch.no_grad()
    def whole(self, vector):
        """Returns the log-odds from one pass over the prompts and the continuations."""
        ids = torch.cat([self.prompts, self.fed], 1)
        with self._adding(vector, start=self.prompts.shape[1]):
            output = self.model(ids, attention_mask=self.mask, use_cache=False, logits_to_keep=self.targets.shape[1])
        return self._log_odds(output.logits)

    @torch.no_grad()
    def prefill(self):
        """Returns the model's output for the prompts alone, with each computed once and copied to its two rows."""
        mask = self.mask[::2, : self.prompts.shape[1]]
        output = self.model(self.prompts[::2], attention_mask=mask, use_cache=True, logits_to_keep=1)
        getattr(output, CACHE).batch_repeat_interleave(2)
        output.logits = output.logits.repeat_interleave(2, 0)
        return output

    @torch.no_grad()
    def after(self, prefilled, vector):
        """Returns the log-odds from a pass over the continuations alone."""
        cache = copy.deepcopy(getattr(prefilled, CACHE))
        with self._adding(vector, start=0):
            output = self.model(self.fed, attention_mask=self.mask, **{CACHE: cache})
        return self._log_odds(torch.cat([prefilled.logits, output.logits], 1))

    def _adding(self, vector, start):
        def add(_block, _inputs, hidden):
            hidden[:, start:] += torch.tensor(vector, dtype=torch.float32)

        return self.block.register_forward_hook(add)

    def _log_odds(self, logits):
        each = logits.log_softmax(-1).gather(2, self.targets[..., None])[..., 0]
        first, second = each.where(self.counted, 0).sum(1).view(-1, 2).T
        return (first - second).numpy()
