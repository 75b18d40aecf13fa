"""One set of guesses for a wrapper's arguments, as the statements of an annotation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .guesses import Guess, options_for_use
from .pointers import Use
from .wrappers import Wrapper

TRIAL_SIZE = 64
DTYPES = ("", ", dtype=torch.float16", ", dtype=torch.bfloat16")


def _filled(option: str, parts: Mapping[str, str]) -> str:
    """Only a tuple of one size keeps its last comma."""
    return re.sub(r"(\([^()]*,[^()]*),\)", r"\1)", option.format(**parts))


@dataclass(frozen=True)
class Draft:
    wrapper: Wrapper
    guesses: Sequence[Guess]
    shape: Sequence[str]
    # The index of the chosen option for each guess, and last for the element type.
    choices: tuple[int, ...]
    # The module's names, which the set-up must not replace.
    taken: frozenset[str]
    size: int = TRIAL_SIZE
    # The parameters whose types were taken from what the kernel does with them.
    typed: Mapping[str, Use] = field(default_factory=dict)

    def chosen(self) -> dict[str, str]:
        return {guess.name: guess.options[choice] for guess, choice in zip(self.guesses, self.choices)}

    @property
    def has_shape(self) -> bool:
        """Whether any guess is a tensor of the draft's shape. Otherwise the wrapper makes its own."""
        return any(re.search("{shape}|{rows}", option) for option in self.chosen().values())

    def variable_for(self, parameter: str) -> str:
        is_taken = parameter in self.taken or parameter in ("n", self.wrapper.callee)
        return f"{parameter}_" if is_taken else parameter

    def statements(self) -> list[str]:
        wrapper, size = self.wrapper, "n_" if "n" in self.taken else "n"
        parts = {
            "shape": ", ".join(self.shape),
            "rows": ", ".join(self.shape[:-1] or self.shape),
            "dtype": DTYPES[self.choices[-1]],
            "grad": ", requires_grad=True" if wrapper.needs_backward else "",
        }
        setup = [
            f"{self.variable_for(name)} = " + re.sub(r"\bn\b", size, _filled(option, parts))
            for name, option in self.chosen().items()
        ]
        arguments = ", ".join(
            f"{guess.name}=" * guess.is_keyword + self.variable_for(guess.name) for guess in self.guesses
        )
        name, dot, method = wrapper.callee.partition(".")
        imports = []
        if wrapper.module.name:
            alias = f"{name}_" if name in self.taken else name
            imports, name = (
                [f"from {wrapper.module.name} import {name}" + f" as {alias}" * (alias != name)],
                alias,
            )
        call = f"{name}{dot}{method}({arguments})"
        if not wrapper.needs_backward:
            return [*imports, f"{size} = {self.size}", *setup, call]
        forward = [f"y_ = {call}", "y_ = y_[0] if isinstance(y_, tuple) else y_"]
        return [*imports, f"{size} = {self.size}", *setup, *forward, "y_.backward(torch.randn_like(y_))"]

    def choosing(self, index: int, choice: int) -> Draft:
        return replace(self, choices=(*self.choices[:index], choice, *self.choices[index + 1 :]))

    def neighbours(self) -> Iterator[Draft]:
        counts = [*(len(guess.options) for guess in self.guesses), len(DTYPES)]
        for index, count in enumerate(counts):
            yield from (self.choosing(index, each) for each in range(count) if each != self.choices[index])

    def retyped(self, uses: Mapping[str, Use]) -> Draft:
        chosen = self.chosen()
        guesses = [
            replace(each, options=options_for_use(uses[each.name], chosen[each.name]))
            if each.name in uses
            else each
            for each in self.guesses
        ]
        choices = [0 if each.name in uses else choice for each, choice in zip(self.guesses, self.choices)]
        return replace(
            self, guesses=guesses, choices=(*choices, self.choices[-1]), typed={**self.typed, **uses}
        )
