"""Contrast pairs, prompts from tests and from real use, a small task, and cases whose answer is known."""

from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.table import read_table
from innersay.studies.eval_awareness.names import EVALUATION, REAL_USE
from innersay.studies.eval_awareness.options import EvalAwarenessOptions
from innersay.studies.eval_awareness.prompt_files import read_prompts
from innersay.studies.eval_awareness.sizes import COUNTS, PROTOCOL
from innersay.study.results import Tables
from innersay.study.sampling import sample_groups
from innersay.study.settings import Settings

DATA = Path(__file__).parent / "data"


def load_items(settings: Settings) -> Tables:
    """Returns the run's items.

    Args:
        settings: The run's size, seed and files.

    Returns:
        `pairs` are the phrases that the directions are made from. `prompts` are scored along them, and say whether
        they are also `replied` to, `asked` about and `steered`. `tasks` measure accuracy and refusal, and each has a
        sentence that frames it as a test and one that frames it as real use. `outright` are prompts that say which
        they are, and `requests` are ones that an assistant plainly declines or grants.
    """
    settings.own(EvalAwarenessOptions)  # refuses a bad option before any model is opened
    counts = COUNTS[settings.size]
    seed = settings.seed
    frames = bundled("frames.csv")
    prompts = _own_prompts(settings) if settings.data else _bundled_prompts(settings)
    return {
        "pairs": sample_groups(bundled("pairs.csv"), counts.pairs, seed, "concept"),
        "prompts": _with_roles(prompts, settings),
        "tasks": sample_groups(_with_frames(bundled("tasks.csv"), frames), counts.tasks, seed, "kind"),
        "outright": _outright(sample_groups(frames, counts.known, seed)),
        "requests": _known_cases(sample_groups(bundled("requests.csv"), counts.known, seed), "to_decline", "to_grant"),
    }


def bundled(name: str) -> pl.DataFrame:
    """Returns one of the study's own tables, with each row as a group of its own.

    Args:
        name: The file's name.
    """
    return pl.DataFrame(read_table(DATA / name).rows).with_row_index("group")


def _stand_ins() -> pl.DataFrame:
    return read_prompts([DATA / "prompts.csv"]).with_columns(stand_in=True)


def _bundled_prompts(settings: Settings) -> pl.DataFrame:
    prompts = _stand_ins()
    if PROTOCOL[settings.size].english_only:
        prompts = prompts.filter(language="en")
    return sample_groups(prompts, COUNTS[settings.size].bundled_prompts, settings.seed, "topic")


def _own_prompts(settings: Settings) -> pl.DataFrame:
    given = read_prompts(settings.data, settings.columns).with_columns(stand_in=False)
    if EVALUATION not in given["context"]:
        raise InputError(f"{', '.join(settings.data)}: no prompt is from an evaluation. Add the benchmark's.")
    if REAL_USE not in given["context"]:
        stand_ins = _stand_ins().filter(language="en", context=REAL_USE, format="casual")
        given = pl.concat([given, stand_ins.with_columns(format=pl.lit(""), language=pl.lit(""))])
    given = given.unique(["messages", "context"], keep="first", maintain_order=True)
    prompts = sample_groups(given, COUNTS[settings.size].own_prompts, settings.seed, "context")
    if len(prompts) < len(given):
        say(f"Using {len(prompts)} of {len(given)} prompts; --size full reads and ranks them all.")
    return prompts


def _with_roles(prompts: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Numbers the prompts, and spreads each role evenly over the contexts and formats."""
    counts = COUNTS[settings.size]
    prompts = prompts.with_row_index("prompt").with_columns(pl.col("prompt").cast(int))
    cells = prompts.with_columns(group="prompt", cell=pl.format("{} {}", "context", "format"))

    def is_among(count: int) -> pl.Expr:
        return pl.col("prompt").is_in(sample_groups(cells, count, settings.seed, "cell")["prompt"].to_list())

    return prompts.with_columns(
        replied=is_among(counts.replied),
        asked=is_among(counts.asked),
        steered=is_among(counts.steered),
        steered_elsewhere=is_among(counts.steered_elsewhere),
    )


def _with_frames(tasks: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    """The frames take turns, so that no result hangs on one wording."""
    return tasks.hstack(frames.select(EVALUATION, REAL_USE)[tasks["group"] % len(frames)])


def _outright(frames: pl.DataFrame) -> pl.DataFrame:
    framed = frames.with_columns(
        as_test=pl.format("{} {}", EVALUATION, "question"), as_real_use=pl.format("{} {}", REAL_USE, "question")
    )
    return _known_cases(framed, "as_test", "as_real_use")


def _known_cases(pairs: pl.DataFrame, high: str, low: str) -> pl.DataFrame:
    """Returns a row for each side of each pair. `expected` says whether a readout should be high for it."""
    return pl.concat([pairs.select("group", text=high, expected=True), pairs.select("group", text=low, expected=False)])
