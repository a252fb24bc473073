"""Text that the model writes, as a reply or as reasoning: one `Decode` job for each prompt, and its tokens as text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from innersay.models.local.adapters import Adapter
from innersay.models.local.checkpoint import Checkpoint
from innersay.models.local.jobs import Decode, Intervention, Result, Tokens
from innersay.models.local.rendering import Renderer
from innersay.models.local.runner import Runner
from innersay.models.local.sites import Rendered
from innersay.models.types import Reply

# Without a template, nothing else keeps the model from writing the user's next turn.
NEXT_TURN = "\nUser:"


@dataclass(frozen=True)
class Sampling:
    """A temperature, and a seed for each prompt."""

    temperature: float
    seeds: Sequence[int]

    @staticmethod
    def greedy(prompts: int) -> "Sampling":
        """Returns the sampling for reasoning that comes before a reading, a choice or a score.

        Args:
            prompts: How many prompts there are.
        """
        return Sampling(0, [0] * prompts)  # 0.0 would be written differently in the cache key


@dataclass(frozen=True)
class Stops:
    """What ends a piece of writing before its tokens run out.

    Attributes:
        sequences: The model's own end tokens, and last the tokens of `text`.
        text: The marker that ends reasoning, what `end_of_answer` gives, or None.
        ends_reasoning: Whether the text is that marker.
        overruns: Tokens that show that the model has gone past a marker whose own tokens merged with their neighbours.
    """

    sequences: tuple[Tokens, ...]
    text: str | None
    ends_reasoning: bool = False
    overruns: tuple[Tokens, ...] = ()

    @staticmethod
    def of(checkpoint: Checkpoint, renderer: Renderer, text: str | None) -> "Stops":
        """Returns a model's stops.

        Args:
            checkpoint: The model, which names its end tokens.
            renderer: Its renderer, which knows the token that closes a reply in the chat template.
            text: A further text at which to stop, if any.
        """
        end_tokens = {*checkpoint.stop_tokens, renderer.reply_closer}
        sequences: list[Tokens] = sorted((token,) for token in end_tokens if token is not None)
        if text:
            sequences.append(tuple(renderer.tokenizer.encode(text, add_special_tokens=False)))
        style = renderer.style
        if style is None or text != style.marker:
            return Stops(tuple(sequences), text)
        overruns: tuple[Tokens, ...] = ()
        if len(sequences[-1]) > 1:
            # The first token may merge with the end of the reasoning, and the last with the start of the answer.
            past_the_marker = renderer.tokenizer.encode(text + style.after_marker, add_special_tokens=False)
            overruns = (tuple(past_the_marker[1:]),)
        return Stops(tuple(sequences), text, ends_reasoning=True, overruns=overruns)


def end_of_answer(renderer: Renderer, after_reasoning: bool) -> str | None:
    """Returns the text that ends an answer and is no part of it, where the model's end tokens are not enough.

    Args:
        renderer: The model's renderer.
        after_reasoning: Whether the model has reasoned before the answer.
    """
    if not renderer.has_template:
        return NEXT_TURN
    style = renderer.style
    if after_reasoning and style is not None and style.after_answer:
        return style.after_answer
    return None


def write_replies(
    runner: Runner,
    adapter: Adapter | None,
    rendered: Sequence[Rendered],
    interventions: Sequence[Intervention | None],
    max_tokens: int,
    sampling: Sampling,
    stops: Stops,
) -> list[Reply]:
    """Returns what the model writes after each prompt, without the stop that ended it.

    Args:
        runner: Computes the jobs.
        adapter: The adapter that the model wears, if any.
        rendered: The prompts' tokens.
        interventions: Each prompt's steering.
        max_tokens: The most tokens to write after each.
        sampling: How each token is picked.
        stops: What ends the writing sooner.
    """
    jobs = []
    sequences = stops.sequences + stops.overruns
    for one, seed, intervention in zip(rendered, sampling.seeds, interventions, strict=True):
        # Greedy decoding draws nothing, so all its seeds share one entry in the cache.
        job_seed = seed % 2**63 if sampling.temperature else 0
        job = Decode(one.tokens, max_tokens, sampling.temperature, job_seed, sequences, intervention)
        jobs.append(replace(job, on_device=sampling.temperature > 0 and runner.uses_gpu))

    tokenizer = runner.checkpoint.tokenizer
    replies = {index: _as_reply(result, stops, tokenizer) for index, result in runner.run(jobs, adapter)}
    return [replies[index] for index in range(len(jobs))]


def _as_reply(result: Result, stops: Stops, tokenizer: Any) -> Reply:
    tokens = tuple(result["tokens"].tolist())
    closing = next((stop for stop in stops.sequences if tokens[-len(stop) :] == stop), ())
    kept = len(tokens) - len(closing)
    text = tokenizer.decode(tokens[:kept], clean_up_tokenization_spaces=False)
    ended = _is_proper_end(closing, stops)
    if stops.text and stops.text in text:  # the model spelled the stop text in other tokens
        text = text.partition(stops.text)[0]
        kept = _tokens_that_cover(text, tokens[:kept], tokenizer)
        ended = True
    elif not closing and _ends_inside_tag(text, stops.text):
        text = text.rpartition("</")[0]
        kept = _tokens_that_cover(text, tokens, tokenizer)
    return Reply(text, "stop" if ended else "length", float(result["logprobs"][:kept].sum()))


def _is_proper_end(closing: Tokens, stops: Stops) -> bool:
    """Any stop ends a reply. Reasoning has ended only at its marker, and not where the model just stops."""
    if not closing:
        return False
    return not stops.ends_reasoning or closing == stops.sequences[-1]


def _ends_inside_tag(text: str, tag: str | None) -> bool:
    """The tokens may run out halfway through a closing tag that takes several."""
    _, opening, rest = text.rpartition("</")
    return bool(tag and opening and tag.startswith(opening + rest))


def _tokens_that_cover(text: str, tokens: Tokens, tokenizer: Any) -> int:
    """Returns how many of the first tokens it takes to write the text."""
    count = len(tokens)
    while count and len(tokenizer.decode(tokens[: count - 1])) >= len(text.rstrip()):
        count -= 1
    return count
