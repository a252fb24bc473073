"""Arguments that several commands share."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from innersay.common.errors import InputError

ModelName = Annotated[
    str | None,
    Argument(
        metavar="[MODEL]",
        help="A hub name[@revision], folder, openai:NAME or anthropic:NAME. Default: SmolLM2-360M-Instruct.",
    ),
]
NeededModel = Annotated[str, Argument(metavar="MODEL", help="A hub name[@revision] or folder.")]
RunFolder = Annotated[str, Argument(metavar="RUN", help="A run folder.")]
Seed = Annotated[int | None, Option(min=0, help="For sampling items, folds and intervals. Default: 0.")]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="NAME=HEADER", help="Your file's header for one of our columns.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The file's, such as cp1252. Default: detected.")]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The label to detect, if not true.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out already holds.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate requests, time and disk, and ask nothing.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]


class SeveralFiles(TyperCommand):
    """Reads `--test A B` and `--benign A B` as two such files. Otherwise B would silently be trained on, or scanned."""

    def continues(self, flag: str, word: str) -> bool:
        """Returns whether a word is one more value of the flag before it.

        Args:
            flag: The last flag.
            word: A word that follows that flag's value.
        """
        return flag in ("--test", "--benign")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parses the arguments, with the flag repeated before each of its files, and returns those left over.

        Args:
            ctx: The command's context.
            args: The words after the command's name.
        """
        spelled: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag and spelled[-1] != flag and self.continues(flag, word):
                spelled.append(flag)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def pairs(flag: str, values: Sequence[str] | None) -> dict[str, str]:
    """Returns the values of a repeated NAME=VALUE flag, by name.

    Args:
        flag: The flag, for a message.
        values: What followed it each time.
    """
    named = {}
    for value in values or ():
        name, _, text = value.partition("=")
        if not name or not text:
            raise InputError(f"{flag} {value} is not of the form NAME=VALUE. Write it so.")
        named[name.strip()] = text
    return named
