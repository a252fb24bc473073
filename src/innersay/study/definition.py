"""What a study is: items, then `collect`, which asks the model, then `analyze`, which alone decides."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from innersay.data.columns import Column, check_column_names
from innersay.instruments.writing import Recipe
from innersay.models.types import Model
from innersay.study.accepts import Accepts
from innersay.study.changes import Change
from innersay.study.figures import Part
from innersay.study.measures import Measure
from innersay.study.prompt_format import ProbeReader, Scanning
from innersay.study.results import Analysis, Observations, Tables
from innersay.study.settings import Settings
from innersay.study.simulation import Family

# From the files' paths and the user's column names to items.
Reader = Callable[[Sequence[str], Mapping[str, str]], pl.DataFrame]
# From the path of a table made elsewhere, the user's column names and a seed to its statistics.
Analyzer = Callable[[str, Mapping[str, str], int], Analysis]
# From a saved study to how its probe reads new texts.
Asking = Callable[[Observations, Settings], ProbeReader]


def _nothing_to_show(_analysis: Analysis) -> Iterable[Part]:
    return ()


@dataclass(frozen=True)
class Study:
    """A question about a model, with the functions that answer it.

    Attributes:
        name: What `innersay run` calls it, in letters, digits and hyphens.
        title: The heading of its section in a report.
        question: What it asks, in one sentence.
        items: Reads and checks all input, before any model is opened.
        collect: Puts the items to the model. It also runs on stand-in models, for a dry run.
        analyze: Decides. It is a pure function, so a saved run can be analysed again.
        present: Gives the figures, examples and listings of its section. The first figure is its main one.
        paper: The paper to cite.
        published: What that paper found, for context.
        asker: Says how its probe reads new texts, which lets `innersay ask` use it.
        readers: Its kinds of input file, for `innersay data show`.
        analyzers: Its statistics for tables made elsewhere, for `innersay analyze`.
        recipe: How a model can write more items, for `innersay data make`.
        accepts: The inputs and options that it uses. Others are refused. Without it, nothing is checked.
        families: Simulated subjects whose truth is known, for `innersay calibrate`.
        changes: The differences between runs on which `innersay compare` gives a verdict.
        grows: Whether it takes its items by `Settings.count` or `Settings.sample`, which lets it run with --budget.
        scanning: Says what its probes detect, for `innersay scan`, which also works without it.
        measures: The rates on which `innersay diff` gives a verdict.
    """

    name: str
    title: str
    question: str
    items: Callable[[Settings], Tables]
    collect: Callable[[Model, Tables, Settings], Observations]
    analyze: Callable[[Observations, Settings], Analysis]
    present: Callable[[Analysis], Iterable[Part]] = _nothing_to_show
    paper: str = ""
    published: str = ""
    asker: Asking | None = None
    readers: Mapping[str, Reader] = field(default_factory=dict)
    analyzers: Mapping[str, Analyzer] = field(default_factory=dict)
    recipe: Recipe | None = None
    accepts: Accepts | None = None
    families: Sequence[Family] = ()
    changes: Sequence[Change] = ()
    grows: bool = False
    scanning: Callable[[Observations, Settings], Scanning] | None = None
    measures: Sequence[Measure] = ()


def checked_reader(read: Reader, columns: Sequence[Column]) -> Reader:
    """Returns a reader for `Study.readers` that first refuses a --column name which it would not use.

    Args:
        read: The study's own reader.
        columns: The columns that it looks for.
    """

    def checked(paths: Sequence[str], names: Mapping[str, str]) -> pl.DataFrame:
        check_column_names(names, columns)
        return read(paths, names)

    return checked
