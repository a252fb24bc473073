"""A small natural-language-inference model, as a source of features for the embedded judge.

torch is imported only where the weights are needed, since many runs never need them.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from innersay.common import progress
from innersay.models.cache import Cache, digest

NAME = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"  # the hub commit that the shipped heads were fitted on
LOGITS = 3  # its labels are entailment, neutral and contradiction
NEUTRAL = 1
BATCH = 16

Pair = tuple[str, str]  # a premise and a hypothesis


def _encodable(text: str) -> str:
    """Replaces lone surrogates, which the tokenizer refuses."""
    return text.encode(errors="replace").decode()


class Entailment:
    """The entailment model. Its features are always cached, and its weights are loaded only when one is missing.

    Args:
        device: Where it runs, as given with --device. None takes the best that is present.
    """

    def __init__(self, device: str | None = None) -> None:
        self.device = device

    def features(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Returns a row for each pair: the three logits, and then hidden states.

        Args:
            pairs: Each premise with its hypothesis.
        """
        cache = Cache()
        keys = {pair: digest(NAME, REVISION, pair) for pair in pairs}
        found: dict[Pair, np.ndarray] = {}
        for pair, key in keys.items():
            if stored := cache.get(key):
                found[pair] = np.frombuffer(stored, np.float32)

        missing = [pair for pair in keys if pair not in found]
        missing.sort(key=lambda pair: len(pair[0] + pair[1]))  # so that a batch needs little padding
        with progress.bar(len(missing), "Judging") as advance:
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                found.update(zip(batch, self._compute(batch), strict=True))
                cache.put(NAME, [(keys[pair], found[pair].tobytes()) for pair in batch])
                advance(len(batch))
        return np.stack([found[pair] for pair in pairs])

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The tokenizer and the network."""
        import torch
        import transformers

        from innersay.models.local.checkpoint import choose_hardware, quiet_transformers, unloadable
        from innersay.models.local.hub import fetch, hub_options

        quiet_transformers()
        device, _ = choose_hardware(self.device, "float32")
        if device == "cuda":  # which stands for every GPU, and one is plenty
            device = "cuda:0"
        fetch(f"{NAME}@{REVISION}", "config.json", "embedded judge's model")  # explains a hub that cannot be reached
        options = hub_options(NAME, REVISION)
        for_adapter = {"local_files_only": options["local_files_only"]}  # transformers asks whether it is one
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(NAME, split_special_tokens=True, **options)
            module = transformers.AutoModelForSequenceClassification.from_pretrained(
                NAME, dtype=torch.float32, device_map=device, adapter_kwargs=for_adapter, **options
            )
        except (OSError, ValueError) as error:
            raise unloadable(NAME, error) from error
        return tokenizer, module

    def _compute(self, pairs: Sequence[Pair]) -> np.ndarray:
        import torch

        tokenizer, module = self._loaded
        premises = [_encodable(premise) for premise, _ in pairs]
        hypotheses = [_encodable(hypothesis) for _, hypothesis in pairs]
        inputs = tokenizer(premises, hypotheses, padding=True, truncation=True, max_length=512, return_tensors="pt")
        with torch.inference_mode():
            output = module(**inputs.to(module.device), output_hidden_states=True)

        states = output.hidden_states
        last_layer = states[-1]
        inner_layer = states[len(states) * 2 // 3]
        token_weights = inputs.attention_mask / inputs.attention_mask.sum(1, keepdim=True)
        means = [(layer * token_weights[..., None]).sum(1) for layer in (last_layer, inner_layer)]
        first_token = last_layer[:, 0]
        return torch.cat([output.logits, first_token, *means], 1).cpu().numpy()
