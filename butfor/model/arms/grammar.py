"""The grammar of arms, before any name is looked up: `TARGET=VALUE[@START[:STOP]]`, `;`, `one_of` and `sweep`.

Datasets store their arms as text, so the grammar can grow but never shrink.
"""

import ast
import copy
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from butfor.errors import InputError
from butfor.model.arms.syntax import function_name, parse, split, text_of, tidied
from butfor.model.limits import FORMAT_LIMITS, Limits, require_within

_FORM = "write TARGET=VALUE[@START[:STOP]], as in crate.mass=4@1.0"
_ASSIGNMENT = re.compile(r"(?P<target>[^=(]+?)\s*(?P<operator>[-+*/]?=)(?!=)(?P<value>.*)", re.DOTALL)
_ASSIGNMENT_AFTER_COMMA = re.compile(r",\s*[\w.]+\s*[-+*/]?=(?!=)")
_ONE_OF = re.compile(r"one_of\s*\((?P<alternatives>.*)\)", re.DOTALL)
_TIME_WITH_UNIT = re.compile(r"(?<![\w.])(?P<number>(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*(?P<unit>ms|s)\b")


@dataclass(frozen=True)
class Clause:
    """One intervention as written. A control has no target. `until_end` is a window whose stop is left empty."""

    target: ast.expr | None
    operator: str = ""
    value: ast.expr | None = None
    start: ast.expr | None = None
    stop: ast.expr | None = None
    until_end: bool = False

    def __str__(self) -> str:
        action = "none"
        if self.target and self.value:
            action = f"{text_of(self.target)}{self.operator}{text_of(self.value)}"
        start = text_of(self.start) if self.start else "0"
        if self.stop:
            return f"{action}@{start}:{text_of(self.stop)}"
        if self.until_end:
            return f"{action}@{start}:"
        return action if start == "0" else f"{action}@{start}"


Term = tuple[tuple[Clause, ...], ...]
"""What stands between two semicolons: the alternatives of a `one_of`, or else one alternative of one clause."""


@dataclass(frozen=True)
class SweptArm:
    """One arm as written, with one of `doses` in the place of each sweep. `family` is its text with empty sweeps."""

    terms: list[Term]
    family: str
    doses: tuple[ast.expr, ...]


def parse_arm(text: str) -> list[Term]:
    require_within(len(text), FORMAT_LIMITS.arm_characters, "characters")
    terms = [_parse_term(piece) for piece in split(tidied(text), ";") if piece]
    if not terms:
        raise InputError(f"it is empty; {_FORM}")
    return terms


def arm_text(terms: list[Term]) -> str:
    """Return the canonical text: the same for every way of spacing an arm and of spelling its numbers."""
    return ";".join(map(_term_text, terms))


def expand_sweeps(terms: list[Term], limits: Limits) -> list[SweptArm]:
    """Return an arm for each combination of the sweeps' values. Without a sweep, that is one arm."""
    sweeps = [node for tree in _expressions(terms) for node in ast.walk(tree) if _is_sweep(node)]
    for sweep in sweeps:
        holds_another = any(_is_sweep(node) for node in ast.walk(sweep) if node is not sweep)
        if not sweep.args or sweep.keywords or holds_another:
            raise InputError("sweep takes a plain list of values, as in effort=sweep(6,9,12)")
    count = math.prod(len(sweep.args) for sweep in sweeps)
    require_within(count, limits.arms, "arms")
    empty_sweeps = [ast.Call(ast.Name("sweep"), [], []) for _ in sweeps]
    family = arm_text(_substituted(terms, sweeps, empty_sweeps))
    require_within(count * len(family), limits.sweep_characters, "characters in all the arms of the sweep")
    combinations = itertools.product(*(sweep.args for sweep in sweeps))
    return [SweptArm(_substituted(terms, sweeps, doses), family, doses) for doses in combinations]


def _term_text(term: Term) -> str:
    alternatives = [";".join(map(str, clauses)) for clauses in term]
    return alternatives[0] if len(alternatives) == 1 else f"one_of({','.join(alternatives)})"


def _is_sweep(node: ast.AST) -> TypeGuard[ast.Call]:
    return function_name(node) == "sweep"


def _expressions(terms: list[Term]) -> Iterator[ast.expr]:
    """Yield every value, start and stop."""
    for term in terms:
        for clause in itertools.chain.from_iterable(term):
            yield from (tree for tree in (clause.value, clause.start, clause.stop) if tree)


def _substituted(terms: list[Term], sweeps: list[ast.Call], replacements: Sequence[ast.expr]) -> list[Term]:
    # deepcopy takes whatever its memo holds for an object as that object's copy.
    memo = {id(sweep): replacement for sweep, replacement in zip(sweeps, replacements, strict=True)}
    return copy.deepcopy(terms, memo)


def _parse_term(text: str) -> Term:
    action, timing = _cut_timing(text)
    one_of = _ONE_OF.fullmatch(action)
    if not one_of:
        only_alternative = (_parse_clause(text),)
        return (only_alternative,)
    alternatives = tuple(map(_parse_alternative, split(one_of["alternatives"], ",")))
    if len(alternatives) < 2:
        raise InputError(
            "one_of needs two or more alternatives with commas between them; none is the one to do nothing"
        )
    if timing is None:
        return alternatives
    if any(clause.start for clause in itertools.chain.from_iterable(alternatives)):
        raise InputError("one_of has times both inside and after it; keep one or the other")
    timed = []
    for clauses in alternatives:
        timed.append(tuple(_with_timing(clause, timing) for clause in clauses))
    return tuple(timed)


def _parse_alternative(text: str) -> tuple[Clause, ...]:
    return tuple(map(_parse_clause, split(text, ";")))


def _cut_timing(text: str) -> tuple[str, str | None]:
    """Return what stands before the @, and what stands after it if there is one."""
    action, *timings = split(text, "@")
    if len(timings) > 1:
        raise InputError("an intervention has one @; join several interventions with ;")
    return action, timings[0] if timings else None


def _parse_clause(text: str) -> Clause:
    action, timing = _cut_timing(text)
    clause = _parse_action(action)
    return clause if timing is None else _with_timing(clause, timing)


def _parse_action(action: str) -> Clause:
    if action.lower() == "none":
        return Clause(target=None)
    if action.startswith("one_of("):
        raise InputError("one_of cannot stand inside another one_of; list all the alternatives in one")
    assignment = _ASSIGNMENT.fullmatch(action)
    if not assignment:
        hint = "write decimals with a point" if action[:1].isdigit() else _FORM
        raise InputError(f"{action!r} is not an intervention; {hint}")
    outside_brackets = re.sub(r"\(.*\)", "", assignment["value"])
    if _ASSIGNMENT_AFTER_COMMA.search(outside_brackets):
        raise InputError("join the interventions of one arm with ; and not with a comma")
    return Clause(parse(assignment["target"]), assignment["operator"], parse(assignment["value"]))


def _with_timing(clause: Clause, timing: str) -> Clause:
    """Return a clause with the START or START:STOP that follows its @."""
    start, *stops = split(_TIME_WITH_UNIT.sub(_in_seconds, timing), ":")
    if not stops:
        return replace(clause, start=parse(start))
    if len(stops) > 1:
        raise InputError(f"{timing!r} is not a time or a window; write @START or @START:STOP, in seconds")
    stop = stops[0]
    if stop.startswith("+"):
        raise InputError(f"a stop is a time and not a duration; write :start{stop}")
    clause = replace(clause, start=parse(start or "0"))
    return replace(clause, stop=parse(stop)) if stop else replace(clause, until_end=True)


def _in_seconds(time: re.Match[str]) -> str:
    return time["number"] if time["unit"] == "s" else repr(float(time["number"]) / 1000)
