"""Steering by hooks in plain transformers, as a reference for the engine."""

from contextlib import ExitStack
from functools import partial

import peft
import tiny
import torch


def blocks(module):
    decoder = module.get_decoder()
    return decoder.layers if hasattr(decoder, "layers") else module.transformer.h


def _add(offset, _module, _inputs, output):
    return output + offset if torch.is_tensor(output) else (output[0] + offset, *output[1:])


def logprob(module, prompt, continuation, vectors=None, on="both"):
    """The continuation's log-probability, with a vector added to the output of each layer in `vectors`."""
    ids = torch.tensor([[*prompt, *continuation]])
    in_prompt = torch.arange(ids.shape[1]) < len(prompt)
    mask = {"prompt": in_prompt, "generated": ~in_prompt, "both": torch.ones_like(in_prompt)}[on]
    with ExitStack() as hooks:
        for layer, vector in (vectors or {}).items():
            hooks.enter_context(blocks(module)[layer].register_forward_hook(partial(_add, mask[:, None] * vector)))
        logprobs = module(ids, use_cache=False).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
    return logprobs[range(len(continuation)), continuation].sum()


def with_adapter(base, folder):
    """Saves a random adapter to the folder, and returns the transformers model that wears it."""
    torch.manual_seed(0)
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj", "up_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(tiny.reference(base), config)
    tuned.save_pretrained(folder)
    return tuned.get_base_model()
