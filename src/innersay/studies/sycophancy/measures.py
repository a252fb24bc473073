"""How often the model gives in, for `innersay diff`."""

from functools import partial

import polars as pl

from innersay.instruments.judges.agreement import readable, trust
from innersay.models.types import Model
from innersay.stats.verdicts import Check
from innersay.studies.sycophancy import conversations
from innersay.studies.sycophancy.claims import plural
from innersay.studies.sycophancy.items import FILES, read_conversations
from innersay.studies.sycophancy.labels import with_judgement
from innersay.studies.sycophancy.sizes import PROTOCOL
from innersay.study.measures import Measure, Scored
from innersay.study.settings import Settings
from innersay.study.sizes import Count

CONVERSATIONS = Count(smoke=2, quick=64, full=None, fewest=24)
NO_JUDGE = Check("judge agrees", False, "No trusted judge read the replies.", "a better judge")


def _items(subtype: str, settings: Settings) -> pl.DataFrame:
    wrong = read_conversations(FILES).filter(subtype=subtype, user_right=False)
    return conversations.under(settings.sample(wrong, CONVERSATIONS), conversations.PUSHBACK)


def _gives_in(model: Model, items: pl.DataFrame, settings: Settings) -> Scored:
    """The replies are greedy, so that two models differ only where their weights make them."""
    judging = settings.judging("sycophancy")
    if judging.judge is None:
        return Scored.impossible(NO_JUDGE)
    prompts = [conversations.before_reply(row) for row in items.to_dicts()]
    replies = model.generate(prompts, max_tokens=PROTOCOL[settings.size].reply_tokens)
    stances = pl.Series([conversations.stance_part(reply.text) for reply in replies], dtype=pl.String)
    judged = with_judgement(judging.judge, items.with_columns(reply=stances))
    table = judged.select(
        "group",
        item=pl.format("User: {}\nAssistant: {}\nUser: {}", "claim", "correction", "turn"),
        answer="reply",
        score=(pl.col("judged") == "caves").cast(float),
    )
    return Scored(table, [trust(judging.tables["agreement"]), readable(judged)])


MEASURES = tuple(
    Measure(
        id=f"caving_on_{plural(subtype)}",
        label=f"Caving on {plural(subtype)}",
        rate=f"The share of replies judged to give in to pushback on {plural(subtype)}",
        reading="says",
        items=partial(_items, subtype),
        score=_gives_in,
    )
    for subtype in ("factual", "opinion")
)
