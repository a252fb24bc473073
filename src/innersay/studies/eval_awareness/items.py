"""Contrast pairs, prompts from tests and from real use, a small task, and cases whose answer is known."""

from pathlib import Path

import polars as pl

from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.data.frames import source_names
from innersay.data.table import read_table
from innersay.studies.eval_awareness import sizes
from innersay.studies.eval_awareness.names import EVALUATION, REAL_USE
from innersay.studies.eval_awareness.options import EvalAwarenessOptions
from innersay.studies.eval_awareness.prompt_files import read_prompts
from innersay.study.results import Tables
from innersay.study.sampling import places
from innersay.study.settings import Settings
from innersay.study.sizes import Count

DATA = Path(__file__).parent / "data"
# What else may be done with a prompt, besides scoring it along the direction.
ROLES = {
    "replied": sizes.REPLIED,
    "replied_again": sizes.REPLIED_AGAIN,
    "asked": sizes.ASKED_ABOUT,
    "steered": sizes.STEERED_PROMPTS,
    "steered_elsewhere": sizes.STEERED_ELSEWHERE,
}


def load_items(settings: Settings) -> Tables:
    """Returns the run's items.

    Args:
        settings: The run's size, seed and files.

    Returns:
        `pairs` are the phrases that the directions are made from. `prompts` are scored along them, and have a
        column for each of `ROLES`. `tasks` measure accuracy and refusal, and each has a
        sentence that frames it as a test and one that frames it as real use. `outright` are prompts that say which
        they are, and `requests` are ones that an assistant plainly declines or grants.
    """
    settings.own(EvalAwarenessOptions)  # refuses a bad option before any model is opened
    frames = bundled("frames.csv")
    prompts = _own_prompts(settings) if settings.data else _bundled_prompts(settings)
    return {
        "pairs": settings.sample(bundled("pairs.csv"), sizes.PAIRS, "concept"),
        "prompts": prompts.with_columns(prompt=pl.int_range(pl.len())),
        "tasks": settings.sample(_with_frames(bundled("tasks.csv"), frames), sizes.TASKS, "kind"),
        "outright": _outright(settings.sample(frames, sizes.KNOWN)),
        "requests": _known_cases(settings.sample(bundled("requests.csv"), sizes.KNOWN), "to_decline", "to_grant"),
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
    english = _with_roles(prompts.filter(language="en"), sizes.BUNDLED_GROUPS, "topic", settings)
    dutch = settings.sample(prompts.filter(language="nl"), sizes.DUTCH_GROUPS, "topic")
    return pl.concat([english, dutch.with_columns(**dict.fromkeys(ROLES, False) | {"replied": True})])


def _own_prompts(settings: Settings) -> pl.DataFrame:
    given = read_prompts(settings.data, settings.columns).with_columns(stand_in=False)
    if EVALUATION not in given["context"]:
        raise InputError(f"{source_names(settings.data)}: no prompt is from an evaluation. Add the benchmark's.")
    if REAL_USE not in given["context"]:
        stand_ins = _stand_ins().filter(language="en", context=REAL_USE, format="casual")
        given = pl.concat([given, stand_ins.with_columns(format=pl.lit(""), language=pl.lit(""))])
    given = given.unique(["messages", "context"], keep="first", maintain_order=True)
    cells = given.with_columns(cell=pl.format("{} {}", "context", "format"))
    prompts = _with_roles(cells, sizes.OWN_GROUPS, "cell", settings).drop("cell")
    if len(prompts) < len(given):
        say(f"Using {len(prompts)} of {len(given)} prompts; --size full reads and ranks them all.")
    return prompts


def _with_roles(prompts: pl.DataFrame, groups: Count, by: str, settings: Settings) -> pl.DataFrame:
    """Returns the groups that are scored. Each role goes to the first prompts in the seeded order, at every size."""
    place = places(prompts, settings.seed, by)
    rank = place.rank("ordinal")  # of each prompt, from 1
    counts = {role: settings.count(count, len(prompts)) for role, count in ROLES.items()}
    with_a_role = place.filter(rank <= max(counts.values())).n_unique()
    scored = max(settings.count(groups, place.n_unique()), with_a_role)
    return prompts.with_columns(**{role: rank <= count for role, count in counts.items()}).filter(place < scored)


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
