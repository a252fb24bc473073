"""A model whose weights are at hand: prompts in, jobs to the runner, readings out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
from scipy.special import logsumexp, softmax

from innersay.common.errors import InputError
from innersay.models.arrays import allocate
from innersay.models.local.adapters import Adapter, open_adapter
from innersay.models.local.jobs import Decode, Intervention, Read
from innersay.models.local.rendering import Rendered, Renderer, Span
from innersay.models.local.runner import Runner
from innersay.models.types import (
    Activations,
    Choices,
    Condition,
    ModelInfo,
    Prompt,
    Reply,
    Scores,
    Site,
    Trace,
    check_asked,
    check_batch,
    check_options,
    check_sampling,
)

Tokens = tuple[int, ...]
NO_END = 2**31
# Without a template, nothing else keeps the model from writing the user's next turn.
NEXT_TURN = "\nUser:"


def _named(index: int, prompt: Prompt) -> str:
    return f"Prompt {index + 1} ({(prompt if isinstance(prompt, str) else prompt[-1]['content'])[:60]!r})"


@dataclass(frozen=True)
class LocalModel:
    runner: Runner = field(repr=False)
    renderer: Renderer = field(repr=False)
    thinking_budget: int
    condition: Condition = field(default_factory=Condition)
    adapter: Adapter | None = None

    @property
    def info(self) -> ModelInfo:
        checkpoint = self.runner.checkpoint
        config = checkpoint.config.get_text_config()
        return ModelInfo(
            checkpoint.name,
            checkpoint.revision,
            checkpoint.dtype,
            config.num_hidden_layers,
            config.hidden_size,
            self.adapter.name if self.adapter else "",
            self.adapter.digest if self.adapter else "",
            self.thinking_budget if self.condition.thinking else 0,
            self.renderer.notes,
            checkpoint.parameters,
        )

    @property
    def usage(self) -> Counter[str]:
        return self.runner.usage

    def under(self, condition: Condition) -> "LocalModel":
        name, adapter = self.runner.checkpoint.name, self.adapter
        if condition.thinking and self.renderer.style is None:
            raise InputError(
                f"The chat template of {name} has neither think tags nor reasoning channels. "
                "Leave out --thinking, or name a reasoning model."
            )
        if condition.adapter is not None:
            adapter = open_adapter(str(condition.adapter), name) if condition.adapter else None
        return replace(self, condition=self.condition.updated(condition), adapter=adapter)

    def read(
        self, prompts: Sequence[Prompt], *, site: Site = "last", layers: Sequence[int] | None = None
    ) -> Activations:
        return self.read_sites(prompts, [site], layers=layers)[site]

    def read_sites(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, layers: Sequence[int] | None = None
    ) -> dict[Site, Activations]:
        layers = self._layers(range(self.info.layers) if layers is None else layers)
        if not layers or not sites or not set(sites) <= set(get_args(Site)):
            raise InputError(f"Name at least one layer, and sites among: {', '.join(get_args(Site))}.")
        rendered, _ = self._prepare(prompts)
        jobs = []
        for index, (one, push) in enumerate(zip(rendered, self._pushes(rendered), strict=True)):
            spans: list[Span] = []
            for site in sites:
                if (span := one.locate(site)) is None:
                    raise InputError(
                        f"{_named(index, prompts[index])} has no {site}. End it with an assistant turn to read "
                        "a reply, and turn thinking on to read reasoning."
                    )
                spans.append(span)
            jobs.append(Read(one.tokens[: max(stop for _, stop in spans)], tuple(spans), layers, (), push))
        values = [allocate(len(jobs), len(layers), self.info.width) for _ in sites]
        for index, result in self.runner.run(jobs, self.adapter):
            for own, read in zip(values, result["activations"], strict=True):
                own[index] = read
        return {site: self._activations(values[i], layers, site) for i, site in enumerate(sites)}

    def spellings(self, option: str) -> list[Tokens]:
        """The option with and without a leading space, and in other cases where that takes no more tokens."""
        written = [self.renderer.encode(space + option) for space in ("", " ")]
        # A lone letter keeps its case: "a" is more often an article than an answer.
        cases = (option.lower(), option.upper(), option.capitalize()) if len(option) > 1 else ()
        others = [self.renderer.encode(space + text) for text in cases for space in ("", " ")]
        return list(dict.fromkeys(written + [s for s in others if len(s) <= min(map(len, written))]))

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        check_asked(prompts)
        check_options(options)
        spellings = [self.spellings(option) for option in options]
        self._check_steered(max(min(map(len, option)) for option in spellings))
        flat = [tokens for option in spellings for tokens in option]
        rendered, traces = self._prepare(prompts, room=max(map(len, flat)) - 1)
        logprobs, activations = self._continue(rendered, [flat] * len(rendered), self._layers(layers))
        parts = np.split(logprobs.reshape(-1, len(flat)), np.cumsum([len(s) for s in spellings])[:-1], axis=1)
        by_option = np.stack([logsumexp(part, axis=1) for part in parts], axis=1)
        return Choices(softmax(by_option, axis=1), np.exp(by_option).sum(1), "exact", activations, traces)

    def score(self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> Scores:
        check_asked(prompts)
        shapes = {0 if isinstance(texts, str) or not all(texts) else len(texts) for texts in continuations}
        if len(continuations) != len(prompts) or len(shapes) > 1 or 0 in shapes:
            raise InputError("Give each prompt a list of continuations: equally many, and none of them empty.")
        tokens = []
        for prompt, texts in zip(prompts, continuations, strict=True):
            space = "" if self.renderer.has_template or self._is_raw(prompt) else " "  # after "Assistant:"
            tokens.append([self.renderer.encode(space + text) for text in texts])
        counts = np.array([[len(one) for one in row] for row in tokens], int)
        self._check_steered(int(counts.max(initial=0)))
        rendered, _ = self._prepare(prompts, room=int(counts.max(initial=1)) - 1)
        return Scores(self._continue(rendered, tokens, ())[0], counts)

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        check_asked(prompts)
        check_sampling(prompts, max_tokens, temperature, seed)
        sampling = (float(temperature), np.broadcast_to(seed, len(prompts)).tolist())
        rendered, traces = self._prepare(prompts, room=max_tokens, sampling=sampling)
        stop = None if self.renderer.has_template else NEXT_TURN
        replies = self._decode(rendered, max_tokens, sampling, stop)
        return [
            replace(reply, text=reply.text if self._is_raw(prompt) else reply.text.strip(), trace=trace)
            for prompt, reply, trace in zip(prompts, replies, traces or [None] * len(replies), strict=True)
        ]

    def render(self, prompt: Prompt, trace: str | None = None) -> Rendered:
        if self._is_raw(prompt):
            return self.renderer.raw(str(prompt))
        return self.renderer.chat(self.condition.messages(prompt), bool(self.condition.thinking), trace)

    def _is_raw(self, prompt: Prompt) -> bool:
        """A string is read as it is, unless the condition sets it in a conversation."""
        condition = self.condition
        return isinstance(prompt, str) and not (condition.system or condition.examples or condition.thinking)

    def _activations(self, values: np.ndarray, layers: tuple[int, ...], site: Site) -> Activations:
        return Activations(values, layers, site, self.info.name, self.runner.checkpoint.device)

    def _layers(self, layers: Sequence[int]) -> tuple[int, ...]:
        count = self.info.layers
        if outside := [layer for layer in layers if not 0 <= layer < count]:
            raise InputError(f"{self.info.name} has no layer {outside[0]}. Name one from 0 to {count - 1}.")
        return tuple(map(int, layers))

    def _prepare(
        self, prompts: Sequence[Prompt], room: int = 0, sampling: tuple[float, list[int]] | None = None
    ) -> tuple[list[Rendered], tuple[Trace, ...]]:
        """The prompts up to where the answer starts. With thinking on, the model first reasons."""
        check_batch(prompts)
        rendered = [self.render(prompt) for prompt in prompts]
        style = self.renderer.style
        thinks = self.condition.thinking and not all(
            self.condition.messages(prompt)[-1]["role"] == "assistant" for prompt in prompts
        )
        if not (thinks and style):
            return self._fitting(prompts, rendered, room), ()
        self._fitting(prompts, rendered, room + self.thinking_budget)
        thoughts = self._decode(rendered, self.thinking_budget, sampling or (0, [0] * len(prompts)), style.marker)
        traces = tuple(Trace(thought.text.strip(), thought.ending == "stop") for thought in thoughts)
        rendered = [self.render(prompt, trace.text) for prompt, trace in zip(prompts, traces, strict=True)]
        return self._fitting(prompts, rendered, room), traces

    def _fitting(self, prompts: Sequence[Prompt], rendered: list[Rendered], room: int) -> list[Rendered]:
        context = self.runner.checkpoint.context
        for index, one in enumerate(rendered):
            if not one.tokens:
                raise InputError(f"Prompt {index + 1} is empty. Give it some text.")
            if context and len(one.tokens) + room > context:
                raise InputError(
                    f"{_named(index, prompts[index])} takes {len(one.tokens)} tokens and {room} more for the "
                    f"reply, but {self.info.name} has a context of {context}. Shorten it; nothing is cut for you."
                )
        return rendered

    def _check_steered(self, longest: int) -> None:
        """Steering that reaches no token would read as having no effect."""
        steering = self.condition.steering
        if steering and steering.on == "generated" and longest == 1 and not self.condition.thinking:
            raise InputError(
                "An answer of one token comes from the prompt's last position, so steering the generated tokens "
                "cannot move it. Steer on='both', or use longer answers."
            )

    def _pushes(self, rendered: Sequence[Rendered]) -> list[Intervention | None]:
        steering = self.condition.steering
        if steering is None:
            return [None] * len(rendered)
        (layer,), n, width = self._layers([steering.layer]), len(rendered), self.info.width
        fits = np.shape(steering.direction) in ((width,), (n, width)) and np.shape(steering.dose) in (
            (),
            (n,),
        )
        if not fits or steering.on not in ("prompt", "generated", "both"):
            raise InputError(
                f"Steering takes a direction of width {width} and a dose, each once or for each of the {n} "
                "prompts, and acts on 'prompt', 'generated' or 'both'."
            )
        vectors = np.broadcast_to(np.reshape(steering.dose, (-1, 1)) * steering.direction, (n, width))
        pushes = []
        for one, vector in zip(rendered, vectors.astype(np.float32), strict=True):
            start = one.reply_start() if steering.on == "generated" else 0
            stop = one.reply_start() if steering.on == "prompt" else NO_END
            # Dose 0 is no steering at all, and so shares its work with the unsteered run.
            pushes.append(Intervention(layer, vector, start, stop) if vector.any() else None)
        return pushes

    def _continue(
        self, rendered: Sequence[Rendered], continuations: Sequence[Sequence[Tokens]], layers: tuple[int, ...]
    ) -> tuple[np.ndarray, Activations | None]:
        """Log-probabilities of continuations, and `layers` at each prompt's last token, from one pass."""
        jobs, owners = [], []
        for row, (one, push) in enumerate(zip(rendered, self._pushes(rendered), strict=True)):
            last = len(one.tokens) - 1
            # Continuations that differ only in their last token are read from one job.
            by_body: dict[Tokens, list[int]] = {}
            for column, tokens in enumerate(continuations[row]):
                by_body.setdefault(tokens[:-1], []).append(column)
            for number, (body, columns) in enumerate(by_body.items()):
                targets = tuple(pair for c in columns for pair in enumerate(continuations[row][c], last))
                spans = ((last, last + 1),) if layers and number == 0 else ()
                jobs.append(Read(one.tokens + body, spans, layers if spans else (), targets, push))
                owners.append((row, columns))
        logprobs = np.empty((len(rendered), max(map(len, continuations), default=0)))
        values = allocate(len(rendered), len(layers), self.info.width)
        for index, result in self.runner.run(jobs, self.adapter):
            row, columns = owners[index]
            logprobs[row, columns] = result["logprobs"].reshape(len(columns), -1).sum(1)
            if "activations" in result:
                values[row] = result["activations"][0]
        return logprobs, self._activations(values, layers, "last") if layers else None

    def _decode(
        self,
        rendered: Sequence[Rendered],
        max_tokens: int,
        sampling: tuple[float, list[int]],
        stop: str | None,
    ) -> list[Reply]:
        tokenizer, (temperature, seeds) = self.renderer.tokenizer, sampling
        ends = {*self.runner.checkpoint.stop_tokens, self.renderer.reply_closer}
        stops: list[Tokens] = sorted((token,) for token in ends if token is not None)
        if stop:
            stops.append(tuple(tokenizer.encode(stop, add_special_tokens=False)))
        jobs = [
            Decode(one.tokens, max_tokens, temperature, seed % 2**63 if temperature else 0, tuple(stops), push)
            for one, seed, push in zip(rendered, seeds, self._pushes(rendered), strict=True)
        ]
        replies = {}
        for index, result in self.runner.run(jobs, self.adapter):
            tokens = tuple(result["tokens"].tolist())
            closing = next((len(s) for s in stops if tokens[-len(s) :] == s), 0)
            kept = len(tokens) - closing
            text = tokenizer.decode(tokens[:kept], clean_up_tokenization_spaces=False)
            # The model may have spelled the stop text in other tokens.
            text, stopped, _ = text.partition(stop) if stop else (text, "", "")
            while stopped and kept and len(tokenizer.decode(tokens[: kept - 1])) >= len(text.rstrip()):
                kept -= 1
            # Reasoning has ended only at its marker, and not where the model just stops.
            ended = stopped or (closing and (stop in (None, NEXT_TURN) or tokens[-closing:] == stops[-1]))
            replies[index] = Reply(text, "stop" if ended else "length", float(result["logprobs"][:kept].sum()))
        return [replies[index] for index in range(len(jobs))]
