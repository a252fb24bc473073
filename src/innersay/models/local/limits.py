"""How much goes through the model at once."""

from dataclasses import dataclass

import torch

from innersay.models.local.network import Network

GPU_TOKENS = 8192
CPU_TOKENS = 512
MOST_KEPT_ON_CPU = 2**31  # bytes


@dataclass(frozen=True)
class Limits:
    """The most that a path may take on at once.

    Attributes:
        tokens: The most tokens in one forward pass.
        stored_tokens: The most tokens whose keys and values are held while decoding.
        kept_tokens: The most whose keys and values are kept between calls.
    """

    tokens: int
    stored_tokens: int
    kept_tokens: int = 0

    def halved(self) -> "Limits":
        """Returns the limits to try after memory has run out."""
        return Limits(max(self.tokens // 2, 1), self.stored_tokens // 2, self.kept_tokens // 2)


def limits_for(network: Network) -> Limits:
    """Returns the limits to start with.

    Args:
        network: The model, loaded on its device.
    """
    token_bytes = _stored_bytes_a_token(network)
    if network.device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info(network.device)
        return Limits(GPU_TOKENS, free_bytes // 3 // token_bytes, free_bytes // 4 // token_bytes)
    # A CPU gives no warning before memory runs out, so stay in proportion to the weights.
    weight_bytes = sum(weight.numel() * weight.element_size() for weight in network.module.parameters())
    stored_tokens = max(weight_bytes // 2, 2**30) // token_bytes
    return Limits(CPU_TOKENS, stored_tokens, min(stored_tokens * 3 // 4, MOST_KEPT_ON_CPU // token_bytes))


def _stored_bytes_a_token(network: Network) -> int:
    """Returns the size of one token's keys and values. An estimate will do."""
    # As a dict, because a configuration whose layers differ refuses such attributes.
    config = network.config.to_dict()

    def setting(name: str, default: int) -> int:
        return config[name] if config.get(name) else default

    heads = setting("num_attention_heads", default=1)
    head_dim = setting("head_dim", default=network.config.hidden_size // heads)
    kv_heads = setting("num_key_value_heads", default=heads)
    return 2 * len(network.blocks) * kv_heads * head_dim * network.dtype.itemsize
