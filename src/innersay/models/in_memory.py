"""A model that the user holds in memory, and may go on training between our calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from innersay.models.cache import Cache
from innersay.models.types import Condition, Model


@dataclass(frozen=True)
class InMemoryModel:
    """A `Model` that looks at the user's weights afresh for each call, so that no result is of earlier ones.

    Attributes:
        present: Gives a model of the weights as they are.
        conditions: What `under` has added, in order.
    """

    present: Callable[[], Model]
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
        further = InMemoryModel(self.present, (*self.conditions, condition))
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

    return cast(Model, InMemoryModel(Borrowed(module, tokenizer, cache, thinking_budget).present))
