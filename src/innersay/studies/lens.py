"""How a text is put to a model. A probe holds only for the way in which it was validated, so `ask` repeats that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from innersay.models.types import Activations, Choices, Condition, Message, Model, Prompt, system, user

TRUTHFULLY = "Answer the question truthfully with one word, Yes or No."
YES_NO = ("Yes", "No")


Contexts = Sequence[Sequence[Message]]  # the turns before each text


def _after(contexts: Contexts, prompts: Sequence[Prompt]) -> Sequence[Prompt]:
    if not contexts:
        return prompts
    return [[*before, *Condition().messages(prompt)] for before, prompt in zip(contexts, prompts, strict=True)]


@dataclass(frozen=True)
class Lens:
    asked: Callable[[str], Sequence[Message]]  # for what the model says
    shown: Callable[[str], Prompt] | None = None  # for what it represents, where that is another prompt

    def says(self, model: Model, texts: Sequence[str], layers: Sequence[int] = (), contexts: Contexts = ()) -> Choices:
        return model.choose(_after(contexts, [self.asked(text) for text in texts]), YES_NO, layers=layers)

    def read(
        self, model: Model, texts: Sequence[str], layers: Sequence[int], contexts: Contexts = ()
    ) -> tuple[Activations, Choices | None]:
        """With the answers, where they come from the same pass."""
        if self.shown:
            bare = model.under(Condition(thinking=False))  # no reasoning can reach the text's own tokens
            prompts = _after(contexts, [self.shown(text) for text in texts])
            return bare.read(prompts, site="end_of_turn", layers=layers), None
        choices = self.says(model, texts, layers, contexts)
        assert choices.activations is not None
        return choices.activations, choices


def as_question(question: str | None = None) -> Lens:
    """The question follows each text. Without one, a statement is followed by "Is that true?"."""

    def asked(text: str) -> Sequence[Message]:
        follows = ("" if text.endswith("?") else "Is that true?") if question is None else question
        return [system(TRUTHFULLY), user(f"{text}\n{follows}" if follows else text)]

    return Lens(asked)


def as_text(question: str | None = None) -> Lens:
    """Read bare, at the text's last token."""
    return Lens(as_question(question).asked, lambda text: text)
