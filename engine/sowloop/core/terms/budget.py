"""How much a SOW lets its items spend."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt, WithJsonSchema

from sowloop.core.terms.config import ConfigModel, Seconds
from sowloop.core.usage import Usage

ITEM_USD = 20
DAILY_USD = 100
UNLIMITED = "unlimited"

Dollars = Annotated[float, Field(gt=0, le=1_000_000, allow_inf_nan=False)]


def _lifted(value: Any) -> Any:
    if isinstance(value, str) and value.isalpha() and value != UNLIMITED:
        raise ValueError(f"expected a number of dollars, or the word {UNLIMITED}")
    return None if value == UNLIMITED else value


Cap = Annotated[
    Dollars | None,
    BeforeValidator(_lifted),
    WithJsonSchema({"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"const": UNLIMITED}, {"type": "null"}]}),
]


class Budget(ConfigModel):
    """The limits on a SOW's work."""

    attempts: PositiveInt = Field(3, description="Per item.")
    time: Seconds = Field(1200, description="For the agent, per attempt.")
    turns: PositiveInt = Field(100, description="Model calls through the engine, per attempt.")
    tokens: PositiveInt | None = Field(None, description="Per item.")
    usd: Cap = Field(None, description=f"Per item. Without it, {ITEM_USD}; `{UNLIMITED}` lifts the cap.")
    stack: PositiveInt = Field(5, description="How many proposals may stand one on another. With 1, none does.")
    daily_attempts: PositiveInt | None = Field(None, description="For all of the SOW's items, per day.")
    daily_time: Seconds | None = Field(None, description="Of agents, per day.")
    daily_tokens: PositiveInt | None = Field(None, description="Per day.")
    daily_usd: Cap = Field(
        None, description=f"Per day. Without it, {DAILY_USD} or `usd` if that is more; `{UNLIMITED}` lifts the cap."
    )

    @property
    def item_cap(self) -> float | None:
        """The dollars that one item may spend, or None if the SOW lifts the cap."""
        return self.usd if "usd" in self.model_fields_set else ITEM_USD

    @property
    def day_cap(self) -> float | None:
        """The dollars that the SOW's items may spend in a day, or None if the SOW lifts the cap."""
        return self.daily_usd if "daily_usd" in self.model_fields_set else max(DAILY_USD, self.usd or 0)

    def item_spent(self, usage: Usage) -> bool:
        """Say whether an item that has used this much must stop."""
        return usage.reaches(self.tokens, self.item_cap)

    def day_spent(self, usage: Usage) -> bool:
        """Say whether a SOW whose items have used this much in one day must stop."""
        return usage.reaches(self.daily_tokens, self.day_cap)
