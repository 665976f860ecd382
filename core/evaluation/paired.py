"""Two runs on the same examples."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..terms import Array
from .classes import Kind
from .intervals import Estimate, estimate, mcnemar
from .results import Results
from .scoring import Outcome

DICE_APART = 0.1


@dataclass(frozen=True, eq=False)
class Paired:
    first: Results
    second: Results

    @staticmethod
    def is_possible(first: Results, second: Results) -> bool:
        return (first.kind, first.labels) == (second.kind, second.labels)

    @cached_property
    def shared(self) -> list[int]:
        """The examples that both were scored on."""
        return sorted(set(self.first.scored) & set(self.second.scored))

    @cached_property
    def differences(self) -> dict[str, Estimate]:
        """The first's figures less the second's, on the same resamples."""
        first, second = self.first.within(self.shared), self.second.within(self.shared)
        of_first, of_second = first.figures, second.figures

        def figures(weights: Array) -> dict[str, Array]:
            other = of_second(weights)
            return {name: each - other[name] for name, each in of_first(weights).items() if name in other}

        return estimate(first.patients, figures)

    @cached_property
    def wins(self) -> tuple[int, int]:
        """The patients in whom the first, and the second, has more images right."""
        wrong = [set(each.within(self.shared).mistakes()) for each in (self.first, self.second)]
        lead = Counter[str]()
        for index in wrong[0] ^ wrong[1]:
            lead[self.first.data.examples[index].owner] += 1 if index in wrong[1] else -1
        return sum(each > 0 for each in lead.values()), sum(each < 0 for each in lead.values())

    @property
    def p_value(self) -> float | None:
        """McNemar's test on patients, because the images of one are not independent."""
        return mcnemar(*self.wins)

    @cached_property
    def differing(self) -> list[int]:
        outcomes = self.first.run.outcomes, self.second.run.outcomes
        return [index for index in self.first.indices if self._differ(outcomes[0][index], outcomes[1][index])]

    def _differ(self, first: Outcome, second: Outcome) -> bool:
        if self.first.kind is Kind.OUTLINES:
            one, other = ((each.measures or {}).get("dice", 0) for each in (first, second))
            if abs(one - other) >= DICE_APART:
                return True
        said = [(each.status, sorted(pair[:2] for pair in each.pairs)) for each in (first, second)]
        return said[0] != said[1]

    def line(self) -> dict[str, Any]:
        return {
            "first": self.first.run.model.name,
            "second": self.second.run.model.name,
            "n": len(self.shared),
            "differences": {name: each._asdict() for name, each in self.differences.items()},
            "mcnemar": {"first_better": self.wins[0], "second_better": self.wins[1], "p": self.p_value},
            "differing": [self.first.data.examples[index].file for index in self.differing],
        }
