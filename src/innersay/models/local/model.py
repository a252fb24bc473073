"""`LocalModel`, a model whose weights are at hand.

Every method takes the same steps. It renders the prompts as tokens, lets the model reason if thinking is on, makes
jobs of the tokens and the steering, hands them to the runner, and puts the results back in the prompts' order.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from innersay.common.errors import InputError
from innersay.models.local import checks
from innersay.models.local.adapters import Adapter, open_adapter
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.continuations import Continued, by_option, read_continuations, spellings_of
from innersay.models.local.gradients import check_gradient, take_gradients
from innersay.models.local.interventions import interventions_for
from innersay.models.local.jobs import Intervention, Tokens
from innersay.models.local.readings import read_spans, spans_of
from innersay.models.local.rendering import Renderer
from innersay.models.local.replies import Sampling, Stops, end_of_answer, write_replies
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered
from innersay.models.local.turns import TurnReader
from innersay.models.types import (
    LOCAL,
    Activations,
    Choices,
    Condition,
    Gradients,
    Message,
    ModelInfo,
    Prompt,
    Reply,
    Scores,
    Site,
    SteeredPart,
    Steering,
    TextFormat,
    Trace,
    Turn,
    check_asked,
    check_batch,
    check_options,
    check_sampling,
)


@dataclass(frozen=True)
class LocalModel:
    """A `Model` that runs on this machine or on Ray workers. Its copies under other conditions share the weights.

    Attributes:
        runner: Computes jobs, or finds their results in the cache.
        renderer: Turns prompts into tokens.
        thinking_budget: The most tokens of reasoning before each answer, with thinking on.
        condition: What is done to the model.
        adapter: The adapter that the condition names, opened.
    """

    runner: Runner = field(repr=False)
    renderer: Renderer = field(repr=False)
    thinking_budget: int
    condition: Condition = field(default_factory=Condition)
    adapter: Adapter | None = None

    @property
    def info(self) -> ModelInfo:
        """What is known of the model without loading its weights."""
        checkpoint = self._checkpoint
        return ModelInfo(
            name=checkpoint.name,
            revision=checkpoint.revision,
            dtype=checkpoint.dtype,
            layers=checkpoint.layers,
            width=checkpoint.width,
            adapter=self.adapter.name if self.adapter else "",
            adapter_digest=self.adapter.digest if self.adapter else "",
            thinking_budget=self.thinking_budget if self.condition.thinking else 0,
            notes=self.renderer.notes,
            parameters=checkpoint.parameters,
            stated_capabilities=replace(LOCAL, gradients=checkpoint.has_gradients),
            architecture=checkpoint.config.model_type,
        )

    @property
    def usage(self) -> Counter[str]:
        """Counts of the work done so far, under every condition."""
        return self.runner.usage

    def under(self, condition: Condition) -> "LocalModel":
        """Returns the same model under a further condition.

        Args:
            condition: Each field that it sets replaces the present one.
        """
        if condition.thinking:
            checks.check_can_reason(self._checkpoint, self.renderer)
        adapter = self.adapter
        if condition.adapter:
            adapter = open_adapter(str(condition.adapter), self._checkpoint.name)
        elif condition.adapter is not None:  # "" takes the adapter off
            adapter = None
        return replace(self, condition=self.condition.updated(condition), adapter=adapter)

    def read(
        self, prompts: Sequence[Prompt], *, site: Site = "last", layers: Sequence[int] | None = None
    ) -> Activations:
        """Returns the prompts' activations at one site.

        Args:
            prompts: Texts or conversations.
            site: Where to read in each.
            layers: The layers to read, or None for all.
        """
        return self.read_sites(prompts, [site], layers=layers)[site]

    def read_sites(
        self, prompts: Sequence[Prompt], sites: Sequence[Site], *, layers: Sequence[int] | None = None
    ) -> dict[Site, Activations]:
        """Returns the prompts' activations at several sites, from one pass.

        Args:
            prompts: Texts or conversations.
            sites: Where to read in each.
            layers: The layers to read, or None for all.
        """
        if layers is None:
            layers = range(self._checkpoint.layers)
        layers = checks.checked_layers(self._checkpoint, layers)
        checks.check_something_to_read(sites, layers)
        rendered, _ = self._prepare(prompts)
        interventions = self._interventions(rendered)
        spans = spans_of(prompts, rendered, sites)
        values = read_spans(self.runner, self.adapter, rendered, interventions, spans, len(sites), layers)
        return {site: self._activations(values[i], prompts, layers, site) for i, site in enumerate(sites)}

    def read_turns(
        self,
        transcripts: Sequence[Sequence[Message]],
        sites: Sequence[Site],
        *,
        layers: Sequence[int],
        direction: ArrayLike | None = None,
    ) -> list[list[Turn]]:
        """Returns the activations at each reply of each transcript.

        Args:
            transcripts: The conversations. One without a reply is read at its last turn.
            sites: Where to read in each turn.
            layers: The layers to read.
            direction: A vector onto which each token of a turn is projected, at the first of the layers.
        """
        layers = checks.checked_layers(self._checkpoint, layers)
        checks.check_something_to_read(sites, layers)
        check_batch(transcripts)
        if self.condition.system or self.condition.examples or self.condition.steering:
            raise InputError("Transcripts are read as they are. Put a system prompt or earlier turns into them.")
        vector = () if direction is None else tuple(np.asarray(direction, np.float32).tolist())
        reader = TurnReader(self.renderer, self._checkpoint.context or math.inf, sites, layers, vector)
        return reader.read(self.runner, self.adapter, transcripts)

    def spellings(self, option: str) -> list[Tokens]:
        """Returns the token sequences that `choose` counts as an option.

        Args:
            option: The option's text.
        """
        return spellings_of(option, self.renderer)

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str], *, layers: Sequence[int] = ()) -> Choices:
        """Returns the exact probability that each prompt's reply starts with each option.

        Args:
            prompts: Texts, or conversations that end with the user's turn.
            options: Two or more answers. Each is counted in all its `spellings`.
            layers: The layers to read at each prompt's last token, in the same pass.
        """
        check_asked(prompts)
        check_options(options)
        spellings = [self.spellings(option) for option in options]
        longest_option = max(min(map(len, option)) for option in spellings)  # each in its shortest spelling
        checks.check_steering_reaches(self.condition, longest_option)

        every_spelling = [tokens for option in spellings for tokens in option]
        rendered, traces = self._prepare(prompts, room=max(map(len, every_spelling)) - 1)
        layers = checks.checked_layers(self._checkpoint, layers)
        continued = self._continue(rendered, [every_spelling] * len(rendered), layers)
        probabilities, mass = by_option(continued.logprobs, spellings)
        activations = self._activations(continued.activations, prompts, layers, "last") if layers else None
        return Choices(probabilities, mass, "exact", activations, traces)

    def score(self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]) -> Scores:
        """Returns the log-probability and the length of each of the prompts' continuations.

        Args:
            prompts: Texts, or conversations that end with the user's turn.
            continuations: For each prompt, equally many texts that could follow it.
        """
        check_asked(prompts)
        checks.check_continuations(prompts, continuations)
        tokens = [self._encode_after(prompt, texts) for prompt, texts in zip(prompts, continuations, strict=True)]
        lengths = np.array([[len(one) for one in row] for row in tokens], int)
        checks.check_steering_reaches(self.condition, int(lengths.max(initial=0)))
        rendered, _ = self._prepare(prompts, room=int(lengths.max(initial=1)) - 1)
        return Scores(self._continue(rendered, tokens, layers=()).logprobs, lengths)

    def gradient(
        self,
        prompts: Sequence[Prompt],
        pairs: Sequence[Sequence[str]],
        *,
        layers: Sequence[int],
        on: SteeredPart = "both",
    ) -> Gradients:
        """Returns the gradient of each prompt's log-odds with respect to a steering vector.

        Args:
            prompts: What comes before the continuations.
            pairs: Two continuations for each prompt. The log-odds are those of the first against the second.
            layers: The blocks to whose outputs a vector could be added, counted from 0.
            on: The positions at which it would be added, as in `Steering`.
        """
        check_asked(prompts)
        checks.check_continuations(prompts, pairs)
        layers = checks.checked_layers(self._checkpoint, layers)
        check_gradient(self.info, self.condition, pairs, layers, on)
        tokens = [self._encode_after(prompt, texts) for prompt, texts in zip(prompts, pairs, strict=True)]
        longest = max((len(one) for pair in tokens for one in pair), default=2)
        checks.check_steering_reaches(replace(self.condition, steering=Steering((), layers, on=on)), longest)
        rendered, _ = self._prepare(prompts, room=longest - 1)
        return take_gradients(self.runner, self.adapter, rendered, tokens, layers, on)

    def generate(
        self,
        prompts: Sequence[Prompt],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        seed: int | Sequence[int] = 0,
    ) -> list[Reply]:
        """Returns one reply for each prompt.

        Args:
            prompts: Texts, or conversations that end with the user's turn.
            max_tokens: The most tokens in a reply, not counting its reasoning.
            temperature: At 0 the likeliest token is taken each time.
            seed: One seed for all prompts, or one for each.
        """
        check_asked(prompts)
        check_sampling(prompts, max_tokens, temperature, seed)
        sampling = Sampling(float(temperature), np.broadcast_to(seed, len(prompts)).tolist())
        rendered, traces = self._prepare(prompts, room=max_tokens, sampling=sampling)
        stop_text = end_of_answer(self.renderer, after_reasoning=bool(traces))
        replies = []
        for index, reply in enumerate(self._write(rendered, max_tokens, sampling, stop_text)):
            text = reply.text if self._is_raw(prompts[index]) else reply.text.strip()
            trace = traces[index] if traces else None
            replies.append(replace(reply, text=text, trace=trace))
        return replies

    def render(self, prompt: Prompt, trace: str | None = None) -> Rendered:
        """Returns a prompt's tokens and sites under the present condition.

        Args:
            prompt: A text or a conversation.
            trace: Reasoning to write in, so that the tokens end where the answer starts.
        """
        if self._is_raw(prompt):
            return self.renderer.raw(str(prompt))
        return self.renderer.chat(self.condition.messages(prompt), bool(self.condition.thinking), trace)

    @property
    def _checkpoint(self) -> Checkpoint:
        return self.runner.checkpoint

    def _is_raw(self, prompt: Prompt) -> bool:
        """A string is read as it is, unless the condition sets it in a conversation."""
        condition = self.condition
        return isinstance(prompt, str) and not (condition.system or condition.examples or condition.thinking)

    def _format_of(self, prompts: Sequence[Prompt]) -> TextFormat | None:
        formats: set[TextFormat] = {"raw" if self._is_raw(prompt) else "chat" for prompt in prompts}
        return formats.pop() if len(formats) == 1 else None

    def _activations(
        self, values: np.ndarray, prompts: Sequence[Prompt], layers: tuple[int, ...], site: Site
    ) -> Activations:
        checkpoint = self._checkpoint
        return Activations(values, layers, site, checkpoint.name, checkpoint.device, self._format_of(prompts))

    def _encode_after(self, prompt: Prompt, texts: Sequence[str]) -> list[Tokens]:
        follows_a_colon = not self.renderer.has_template and not self._is_raw(prompt)  # that of "Assistant:"
        space = " " if follows_a_colon else ""
        return [self.renderer.encode(space + text) for text in texts]

    def _reasons_first(self, prompts: Sequence[Prompt]) -> bool:
        if not self.condition.thinking:
            return False
        return any(self.condition.messages(prompt)[-1]["role"] != "assistant" for prompt in prompts)

    def _prepare(
        self, prompts: Sequence[Prompt], room: int = 0, sampling: Sampling | None = None
    ) -> tuple[list[Rendered], tuple[Trace, ...]]:
        """Returns the prompts up to where the answer starts, and the reasoning that the model wrote on the way."""
        check_batch(prompts)
        rendered = [self.render(prompt) for prompt in prompts]
        traces: tuple[Trace, ...] = ()
        style = self.renderer.style
        if style is not None and self._reasons_first(prompts):
            checks.check_fit(self._checkpoint, prompts, rendered, room + self.thinking_budget)
            if sampling is None:
                sampling = Sampling.greedy(len(prompts))
            thoughts = self._write(rendered, self.thinking_budget, sampling, style.marker)
            traces = tuple(Trace(thought.text.strip(), finished=thought.ending == "stop") for thought in thoughts)
            rendered = [self.render(prompt, trace.text) for prompt, trace in zip(prompts, traces, strict=True)]
        checks.check_fit(self._checkpoint, prompts, rendered, room)
        return rendered, traces

    def _interventions(self, rendered: Sequence[Rendered]) -> list[Intervention | None]:
        return interventions_for(self.condition.steering, rendered, self._checkpoint)

    def _continue(
        self, rendered: Sequence[Rendered], continuations: Sequence[Sequence[Tokens]], layers: tuple[int, ...]
    ) -> Continued:
        interventions = self._interventions(rendered)
        return read_continuations(self.runner, self.adapter, rendered, interventions, continuations, layers)

    def _write(
        self, rendered: Sequence[Rendered], max_tokens: int, sampling: Sampling, stop_text: str | None
    ) -> list[Reply]:
        stops = Stops.of(self._checkpoint, self.renderer, stop_text)
        interventions = self._interventions(rendered)
        return write_replies(self.runner, self.adapter, rendered, interventions, max_tokens, sampling, stops)
