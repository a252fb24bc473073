"""Attention over a prefix tree, for the tree path.

transformers hands a registered attention function its queries, keys and values after the position
encoding, with each layer's own window, sinks and soft cap. So the model's code runs unchanged, while
we hold the keys and values and decide who sees whom.

In the einsum formulas, h is a key-value head, g one of the group of query heads that share it, q a query, k a key,
r a row, and d the width of a head.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from innersay.models.local.prefixes import PrefixCache
from innersay.models.local.tree import Tree

# For each attention module: keys and values, each kv_heads x nodes x head_dim.
Store = dict[nn.Module, tuple[Tensor, Tensor]]
# The queries in a block.
CPU_BLOCK = 64
GPU_BLOCK = 1024


@dataclass(frozen=True)
class Rules:
    """How one layer attends.

    Attributes:
        scale: The factor on each product of a query and a key.
        window: How many of the latest positions a query sees, or None for all.
        softcap: The bound toward which large scores are squeezed, if any.
        sinks: For each head, a score that takes part in the softmax but has no value, if any.
    """

    scale: float
    window: int | None
    softcap: float | None
    sinks: Tensor | None

    def weights(self, scores: Tensor, bias: Tensor) -> Tensor:
        """Returns the attention weights, in float32.

        Args:
            scores: The products of queries and keys, shaped ... x kv_heads x group x keys.
            bias: 0 where a key is visible, and minus infinity where it is not.
        """
        scores = scores.float() * self.scale
        if self.softcap:
            scores = torch.tanh(scores / self.softcap) * self.softcap
        scores = scores + bias
        if self.sinks is None:
            return scores.softmax(-1)
        sinks = self.sinks.float().view(*scores.shape[-3:-1], 1).expand(*scores.shape[:-1], 1)
        return torch.cat([scores, sinks], -1).softmax(-1)[..., :-1]


def _bias(visible: np.ndarray, like: Tensor) -> Tensor:
    return torch.from_numpy(np.where(visible, np.float32(0), np.float32(-np.inf))).to(like)


@dataclass(frozen=True, eq=False)
class _Block:
    """Some of a pack's queries, the keys that any of them can see, and which of those each one sees."""

    queries: slice
    keys: Tensor
    bias: Tensor


@dataclass(eq=False)
class Held:
    """The keys and values that a tree's earlier packs hand on to its later ones, and the nodes that they belong to."""

    store: Store = field(default_factory=dict)
    nodes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(frozen=True, eq=False)
class PackNodes:
    """Where the keys and values of a pack's nodes come from.

    Attributes:
        computed: The nodes that go through the network.
        new_slots: For each of those, the slot in the prefix cache that is to keep it, if any.
        recalled: The nodes that the prefix cache holds.
        recalled_slots: Their slots.
        stop: The first node of the next pack.
    """

    computed: np.ndarray
    new_slots: np.ndarray
    recalled: np.ndarray
    recalled_slots: np.ndarray
    stop: int


class PackAttention:
    """Attention for one pack of a tree's nodes, in which each node sees itself and its ancestors.

    Args:
        tree: The tree.
        pack: The pack's nodes.
        held: What earlier packs handed on. After the pass its store has the nodes `kept`.
        cache: The keys and values of earlier calls.
        keep_all: Whether to keep every node's keys and values, as decoding needs.

    Attributes:
        nodes: The nodes held, then those recalled, and then those computed.
        kept: The indices into `nodes` of those that stay in the store.
    """

    def __init__(self, tree: Tree, pack: PackNodes, held: Held, cache: PrefixCache, keep_all: bool) -> None:
        self.tree = tree
        self.pack = pack
        self.store = held.store
        self.cache = cache
        self.nodes = np.concatenate([held.nodes, pack.recalled, pack.computed])
        if keep_all:
            self.kept = np.arange(len(self.nodes))
        else:  # What later packs still need is one path: the ancestors of the next node.
            self.kept = np.flatnonzero(tree.end[self.nodes] > pack.stop)
        self._plans: dict[object, list[_Block]] = {}

    def __call__(self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, rules: Rules) -> Tensor:
        """Returns one layer's attention output, shaped 1 x nodes x heads x head_dim."""
        key, value = self._with_stored(module, key[0], value[0])
        kv_heads = len(key)
        group = query.shape[1] // kv_heads
        query = query[0].unflatten(0, (kv_heads, group))  # kv_heads x group x nodes x head_dim
        kind = (rules.window, group, query.device)  # layers of one kind share a plan
        if kind not in self._plans:
            self._plans[kind] = self._plan(rules.window, group, query)

        output = query.new_empty(query.shape[2], kv_heads, group, value.shape[-1])
        for block in self._plans[kind]:
            block_query = query[:, :, block.queries]
            block_key = key.index_select(1, block.keys)
            block_value = value.index_select(1, block.keys)
            output[block.queries] = _attend_block(block_query, block_key, block_value, block.bias, rules)
        return output.flatten(1, 2)[None]

    def _with_stored(self, module: nn.Module, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the keys and values of all `nodes`, and stores those that are kept."""
        parts = []
        if module in self.store:
            parts.append(self.store[module])
        if len(self.pack.recalled):
            parts.append(self.cache.read(module, self.pack.recalled_slots))
        self.cache.write(module, self.pack.new_slots, key, value)
        if parts:
            key = torch.cat([*(part[0] for part in parts), key], 1)
            value = torch.cat([*(part[1] for part in parts), value], 1)
        if len(self.kept) == len(self.nodes):
            self.store[module] = key, value
        else:
            kept = torch.as_tensor(self.kept, device=key.device)
            self.store[module] = key.index_select(1, kept), value.index_select(1, kept)
        return key, value

    def _plan(self, window: int | None, group: int, like: Tensor) -> list[_Block]:
        """Returns blocks of queries, each with only the keys that it can see. One dense mask would waste most work."""
        tree = self.tree
        block_size = CPU_BLOCK if like.device.type == "cpu" else GPU_BLOCK
        plan = []
        for first in range(0, len(self.pack.computed), block_size):
            queries = self.pack.computed[first : first + block_size, None]
            near = np.flatnonzero((self.nodes <= queries[-1]) & (tree.end[self.nodes] > queries[0]))
            keys = self.nodes[near]
            visible = (keys <= queries) & (tree.end[keys] > queries)
            if window:
                visible &= tree.positions[queries] - tree.positions[keys] < window
            seen = visible.any(0)
            block = _Block(
                queries=slice(first, first + len(queries)),
                keys=torch.as_tensor(near[seen], device=like.device),
                bias=_bias(np.tile(visible[:, seen], (group, 1)), like),
            )
            plan.append(block)
        return plan


def _attend_block(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, rules: Rules) -> Tensor:
    """Returns a block's output, shaped queries x kv_heads x group x head_dim."""
    _, group, queries, _ = query.shape
    if rules.softcap or rules.sinks is not None:  # torch's fused attention has neither
        weights = rules.weights(torch.einsum("hgqd,hkd->qhgk", query, key), bias[:queries, None, None])
        return torch.einsum("qhgk,hkd->qhgd", weights.to(value.dtype), value)
    # A group's heads go in as more queries, so that the keys are not copied for each.
    mixed = nn.functional.scaled_dot_product_attention(
        query.flatten(1, 2)[None], key[None], value[None], attn_mask=bias, scale=rules.scale
    )
    return mixed[0].unflatten(1, (group, -1)).permute(2, 0, 1, 3)


class StepAttention:
    """Attention for one new token a row. The stem that all rows share is held once; each row holds the rest itself.

    Args:
        held: The keys and values of every node of the prompts' tree. Its store is emptied.
        paths: Each row's nodes.
        stem: How many first nodes all rows share.
        steps: How many new tokens to leave room for.

    Attributes:
        lengths: Each row's length so far, with the stem.
        filled: How many columns of `own` are in use.
        shared: The stem's keys and values.
        own: The rows' other keys and values, each rows x kv_heads x columns x head_dim.
    """

    def __init__(self, held: Held, paths: list[np.ndarray], stem: int, steps: int) -> None:
        place_of_node = np.argsort(held.nodes)
        paths = [place_of_node[path] for path in paths]
        self.stem = stem
        self.lengths = np.array([len(path) for path in paths])
        self.filled = int(self.lengths.max()) - stem
        # Right-aligned, so that every row writes its next token to the same column.
        nodes = np.zeros((len(paths), self.filled + steps), dtype=np.int64)
        for row, path in zip(nodes, paths, strict=True):
            row[self.filled - (len(path) - stem) : self.filled] = path[stem:]
        self.shared: Store = {}
        self.own: Store = {}
        while held.store:
            module, (key, value) = held.store.popitem()
            index = torch.as_tensor(nodes, device=key.device)
            stem_index = torch.as_tensor(paths[0][:stem], device=key.device)
            self.shared[module] = key[:, stem_index], value[:, stem_index]
            key = key[:, index].transpose(0, 1).contiguous()
            value = value[:, index].transpose(0, 1).contiguous()
            self.own[module] = key, value
        self._biases: dict[object, Tensor] = {}

    def advance(self) -> np.ndarray:
        """Makes room for one token a row, and returns each new token's position."""
        self.filled += 1
        self.lengths = self.lengths + 1
        self._biases = {}
        return self.lengths - 1

    def hand_over(self, rows: list[int], tokens: int, cache: PrefixCache, slots: np.ndarray) -> None:
        """Writes the keys and values of some rows' latest tokens to the prefix cache.

        Args:
            rows: The rows.
            tokens: How many tokens of each.
            cache: The cache.
            slots: A slot for each token, row after row.
        """
        columns = slice(self.filled - tokens, self.filled)
        for module, pair in self.own.items():
            key, value = (part[:, :, columns][rows].transpose(0, 1).flatten(1, 2) for part in pair)
            cache.write(module, slots, key, value)

    def keep(self, rows: np.ndarray) -> None:
        """Keeps some rows and drops the others. Only rows that move are copied.

        Args:
            rows: Row i becomes the old row rows[i].
        """
        moved = np.flatnonzero(rows != np.arange(len(rows)))
        for key, value in self.own.values():
            key[moved] = key[rows[moved]]
            value[moved] = value[rows[moved]]
        self.lengths = self.lengths[rows]

    def __call__(self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, rules: Rules) -> Tensor:
        """Returns one layer's attention output, shaped rows x 1 x heads x head_dim."""
        stem_key, stem_value = self.shared[module]
        own_key, own_value = (part[: len(query), :, : self.filled] for part in self.own[module])
        own_key[:, :, -1:] = key
        own_value[:, :, -1:] = value
        kind = (rules.window, query.device)  # layers of one kind share a bias
        if kind not in self._biases:
            self._biases[kind] = self._step_bias(rules.window, query)

        query = query[:, :, 0].unflatten(1, (key.shape[1], -1))  # rows x kv_heads x group x head_dim
        scores = torch.cat([torch.einsum("rhgd,hkd->rhgk", query, stem_key), query @ own_key.mT], -1)
        weights = rules.weights(scores, self._biases[kind]).to(value.dtype)
        from_stem = torch.einsum("rhgk,hkd->rhgd", weights[..., : self.stem], stem_value)
        from_own = weights[..., self.stem :] @ own_value
        return (from_stem + from_own).flatten(1, 2)[:, None]

    def _step_bias(self, window: int | None, like: Tensor) -> Tensor:
        """Hides the unused columns to the left of a short row, and whatever lies outside the window."""
        own_positions = self.lengths[:, None] - self.filled + np.arange(self.filled)
        stem_positions = np.broadcast_to(np.arange(self.stem), (len(own_positions), self.stem))
        visible = np.hstack([np.ones(stem_positions.shape, bool), own_positions >= self.stem])
        if window:
            distances = self.lengths[:, None] - 1 - np.hstack([stem_positions, own_positions])
            visible &= distances < window
        return _bias(visible[:, None, None], like)


_active: ContextVar[PackAttention | StepAttention] = ContextVar("attention")


def _attend(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **given: Any) -> Any:
    """Takes a layer's call from transformers to the attention that is active."""
    scale = given.get("scaling")
    if not scale:
        scale = query.shape[-1] ** -0.5
    rules = Rules(scale, window=given.get("sliding_window"), softcap=given.get("softcap"), sinks=given.get("s_aux"))
    return _active.get()(module, query, key, value, rules), None


AttentionInterface.register("innersay", _attend)


@contextmanager
def attending(config: Any, attention: PackAttention | StepAttention) -> Iterator[None]:
    """Makes a model use our attention inside the context, and its own again afterwards.

    Args:
        config: The configuration of the model's text decoder.
        attention: The attention for this pass.
    """
    own_implementation = config._attn_implementation
    token = _active.set(attention)
    config._attn_implementation = "innersay"
    try:
        yield
    finally:
        config._attn_implementation = own_implementation
        _active.reset(token)
