"""The rules that --fail-on gives, and what each makes of its change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from innersay.common.errors import InputError
from innersay.study.changes import Decided, Direction

Result = Literal["passed", "undecided", "failed"]
# The worst result among the rules gives the exit code. They are listed from the best to the worst.
EXIT_CODES: dict[Result, int] = {"passed": 0, "undecided": 4, "failed": 3}
EVERY_CHANGE = "all"


@dataclass(frozen=True)
class Rule:
    """A change that a fine-tune must not make.

    Attributes:
        change: The measure's id.
        direction: The way that it must not go. None is either way.
    """

    change: str
    direction: Direction | None = None

    def result(self, decided: Decided) -> Result:
        """Returns whether the change is found, ruled out, or neither.

        Args:
            decided: The verdict on the rule's change.
        """
        if decided.direction and self.direction in (None, decided.direction):
            return "failed"
        if decided.finding.outcome == "unfit" or not decided.difference.known:
            return "undecided"
        reach = {"up": decided.difference.high, "down": -decided.difference.low}
        farthest = reach[self.direction] if self.direction else max(reach.values())
        return "passed" if farthest < decided.finding.smallest_effect else "undecided"


def parse_rules(texts: Sequence[str], known: Sequence[str], meant_by_all: Sequence[str]) -> list[Rule]:
    """Returns the rules that the user wrote.

    Args:
        texts: Each is CHANGE, CHANGE:up or CHANGE:down.
        known: The ids of all measures.
        meant_by_all: Those that the word "all" stands for.
    """
    rules = []
    for text in texts:
        name, colon, direction = str(text).partition(":")
        if name not in (*known, EVERY_CHANGE):
            raise InputError(f"There is no change {name!r}. Give --fail-on {EVERY_CHANGE}, or: {', '.join(known)}.")
        if colon and direction not in get_args(Direction):
            raise InputError(f"--fail-on {text} names no direction. Write {name}:up, {name}:down, or {name} for both.")
        changes = meant_by_all if name == EVERY_CHANGE else [name]
        rules += [Rule(change, cast(Direction, direction) if colon else None) for change in changes]
    return list(dict.fromkeys(rules))


def worst(results: Iterable[Result]) -> Result:
    """Returns the result of the whole gate.

    Args:
        results: Those of its rules.
    """
    return max(results, key=list(EXIT_CODES).index, default="passed")
