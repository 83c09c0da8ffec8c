"""What a fitted model requires of the data that it is used on."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FittedUnder:
    """What fitted values depend on, beyond the model's own settings."""

    recall_period: float | list[float | None] | None
    """In ms; or each of the periods, if the lists had several."""
    has_similarity: bool
    only_by_condition: Sequence[str] = field(default=(), compare=False)
    """Parameters whose plain value no fitted list used, as each had its condition's own."""

    @property
    def periods(self) -> list[float | None]:
        return self.recall_period if isinstance(self.recall_period, list) else [self.recall_period]

    def __hash__(self) -> int:
        return hash((*self.periods, self.has_similarity))

    def covers(self, other: "FittedUnder") -> bool:
        return self.has_similarity == other.has_similarity and {*other.periods} <= {*self.periods}

    def __str__(self) -> str:
        period = " or ".join(f"a {each:g} ms" if each else "no" for each in self.periods)
        return f"{period} recall period and {'' if self.has_similarity else 'no '}similarities"
