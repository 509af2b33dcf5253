"""What a learner can work out from the numbers that it has seen of one rollout, by Gaussian elimination."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from butfor.model.disclosure.operations import Step
from butfor.model.disclosure.terms import Gradient, Unknown, inverse, plus_multiple


@dataclass(frozen=True)
class Knowledge:
    """Each gradient here has had what is known taken out, so a number is known once its gradient is empty.

    Attributes:
        secrets: The hidden numbers that do not follow yet.
        steps: The discrete unknowns that do not follow yet.
        known: The equations so far, each by the unknown that it eliminates, in which its slope is 1.
    """

    secrets: list[Gradient]
    steps: list[Step]
    known: dict[Unknown, Gradient] = field(default_factory=dict)

    def after_seeing(self, gradients: Iterable[Gradient]) -> "Knowledge":
        """Return the knowledge with these numbers, and with the discrete ones that follow from them."""
        knowledge = self
        waiting = [gradient for gradient in gradients if gradient]
        while waiting:
            news = waiting.pop()
            for pivot, equation in knowledge.known.items():
                if pivot in news:
                    news = _eliminated(news, pivot, equation)
            if news:
                knowledge, decided = knowledge._with_equation(news)
                waiting += [{unknown: 1} for unknown in decided]
        return knowledge

    def _with_equation(self, news: Gradient) -> tuple["Knowledge", list[Unknown]]:
        """Return the knowledge with one independent equation more, and the discrete unknowns that this decides."""
        # The last unknown is mostly the equation's own noise, which few others mention.
        pivot = next(reversed(news))
        equation = plus_multiple({}, inverse(news[pivot]), news)
        secrets = [_eliminated(secret, pivot, equation) for secret in self.secrets]
        steps = []
        decided = []
        for step in self.steps:
            inputs = tuple(_eliminated(each, pivot, equation) for each in step.inputs)
            if any(inputs):
                steps.append(Step(step.unknown, inputs))
            else:
                decided.append(step.unknown)
        return Knowledge(list(filter(None, secrets)), steps, self.known | {pivot: equation}), decided


def _eliminated(gradient: Gradient, pivot: Unknown, equation: Gradient) -> Gradient:
    return plus_multiple(gradient, -gradient[pivot], equation) if pivot in gradient else gradient
