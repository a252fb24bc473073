"""A small natural-language-inference model, as a source of features for the embedded judge."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers

from innersay.common import progress
from innersay.models.cache import Cache, digest
from innersay.models.local.checkpoint import choose_hardware, quiet_transformers, unloadable
from innersay.models.local.hub import fetch

NAME = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
LOGITS, NEUTRAL = 3, 1  # its labels are entailment, neutral and contradiction
BATCH = 16


class Entailment:
    def __init__(self) -> None:
        self.revision, self.cache = fetch(NAME, "config.json", "embedded judge's model").parent.name, Cache()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        quiet_transformers()
        device = choose_hardware(None, None)[0].replace("cuda", "cuda:0")
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                NAME, revision=self.revision, split_special_tokens=True
            )
            kind = transformers.AutoModelForSequenceClassification
            return tokenizer, kind.from_pretrained(NAME, revision=self.revision, dtype=torch.float32, device_map=device)
        except (OSError, ValueError) as error:
            raise unloadable(NAME, error) from error

    @torch.inference_mode()
    def _compute(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        tokenizer, module = self._loaded
        premises, hypotheses = (
            [text.encode(errors="replace").decode() for text in side] for side in zip(*pairs, strict=True)
        )
        inputs = tokenizer(premises, hypotheses, padding=True, truncation=True, max_length=512, return_tensors="pt")
        output = module(**inputs.to(module.device), output_hidden_states=True)
        states, shares = output.hidden_states, inputs.attention_mask / inputs.attention_mask.sum(1, keepdim=True)
        means = [(state * shares[..., None]).sum(1) for state in (states[-1], states[len(states) * 2 // 3])]
        return torch.cat([output.logits, states[-1][:, 0], *means], 1).cpu().numpy()

    def features(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For each premise and hypothesis: the three logits, then hidden states."""
        keys = {pair: digest(NAME, self.revision, pair) for pair in pairs}
        found = {
            pair: np.frombuffer(stored, np.float32) for pair, key in keys.items() if (stored := self.cache.get(key))
        }
        missing = sorted((pair for pair in keys if pair not in found), key=lambda pair: len(pair[0] + pair[1]))
        with progress.bar(len(missing), "Judging") as advance:
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                found |= zip(batch, self._compute(batch), strict=True)
                self.cache.put(NAME, [(keys[pair], found[pair].tobytes()) for pair in batch])
                advance(len(batch))
        return np.stack([found[pair] for pair in pairs])
