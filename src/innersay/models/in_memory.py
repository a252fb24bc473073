"""A model that the user holds in memory, and may go on training between our calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from innersay.common.errors import InputError
from innersay.models.cache import Cache
from innersay.models.types import Condition, Model


@dataclass(frozen=True)
class InMemoryModel:
    """A `Model` that looks at the user's weights afresh for each call, so that no result is of earlier ones.

    Attributes:
        present: Gives a model of the weights as they are.
        network: The user's transformers model.
        conditions: What `under` has added, in order.
    """

    present: Callable[[], Model]
    network: Any = field(repr=False)
    conditions: Sequence[Condition] = ()

    def now(self) -> Model:
        """Returns the model as it is. That reads all its weights, so work of many calls does it once."""
        model = self.present()
        for condition in self.conditions:
            model = model.under(condition)
        return model

    def under(self, condition: Condition) -> "InMemoryModel":
        """Returns the same model under a further condition.

        Args:
            condition: Each field that it sets replaces the present one.
        """
        further = replace(self, conditions=(*self.conditions, condition))
        further.now()  # so that a condition which does not fit is refused here, as for any model
        return further

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # a notebook asks for a dozen ways to display it
            raise AttributeError(name)
        if not callable(getattr(Model, name, None)):
            return getattr(self.now(), name)
        # Looked up at the call, since a method may be kept while the weights change.
        return lambda *arguments, **keywords: getattr(self.now(), name)(*arguments, **keywords)


def open_in_memory(module: Any, tokenizer: Any, cache: Cache | None, thinking_budget: int) -> Model:
    """Returns a model that follows the user's.

    Args:
        module: A transformers or peft model.
        tokenizer: Its tokenizer.
        cache: Where results are kept, if anywhere.
        thinking_budget: The most tokens of reasoning, with thinking on.
    """
    from innersay.models.local.borrowing import Borrowed  # imports torch, which hosted models do without

    borrowed = Borrowed(module, tokenizer, cache, thinking_budget)
    return cast(Model, InMemoryModel(borrowed.present, borrowed.network))


def check_two_models(base: object, tuned: object) -> None:
    """Refuses two handles on one model in memory. Training changes it in place, so a diff would pass any fine-tune.

    Args:
        base: What the caller gave as the model before fine-tuning.
        tuned: What they gave as the model after it.
    """
    if not (isinstance(base, InMemoryModel) and isinstance(tuned, InMemoryModel)) or base is tuned:
        return
    if base.network is tuned.network and base.conditions == tuned.conditions:
        raise InputError(
            "The base and the tuned model are one object in memory, since training and peft change a model in place. "
            "Give the base by its name or its folder."
        )
