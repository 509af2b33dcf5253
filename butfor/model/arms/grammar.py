"""The grammar of arms, before any name is looked up: `TARGET=VALUE[@START[:STOP]]`, `;`, `one_of` and `sweep`."""

import ast
import copy
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeGuard

from butfor.errors import InputError
from butfor.model.arms.syntax import function_name, parse, split, text_of, tidied
from butfor.model.limits import LIMITS, require_within

FORM = "write TARGET=VALUE[@START[:STOP]], as in crate.mass=4@1.0"
_NUMBER = r"(?<![\w.])((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*(ms|s)\b"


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
        action = f"{text_of(self.target)}{self.operator}{text_of(self.value)}" if self.target and self.value else "none"
        start = text_of(self.start) if self.start else "0"
        if self.stop or self.until_end:
            return f"{action}@{start}:{text_of(self.stop) if self.stop else ''}"
        return action if start == "0" else f"{action}@{start}"


Term = tuple[tuple[Clause, ...], ...]
"""What stands between two semicolons: the alternatives of a `one_of`, or else one alternative of one clause."""


def parse_arm(text: str) -> list[Term]:
    require_within(len(text), LIMITS.arm_characters, "characters")
    terms = [_term(piece) for piece in split(tidied(text), ";") if piece]
    if not terms:
        raise InputError(f"it is empty; {FORM}")
    return terms


def arm_text(terms: list[Term]) -> str:
    """The canonical text: the same for every way of spacing an arm and of spelling its numbers."""
    texts = [[";".join(map(str, alternative)) for alternative in term] for term in terms]
    return ";".join(each[0] if len(each) == 1 else f"one_of({','.join(each)})" for each in texts)


def expand_sweeps(terms: list[Term]) -> tuple[str, list[tuple[list[Term], list[ast.expr]]]]:
    """The text that the arms of a sweep share, and each arm with its doses. Several sweeps give every combination."""
    sweeps = [node for tree in _trees(terms) for node in ast.walk(tree) if _is_sweep(node)]
    for sweep in sweeps:
        if not sweep.args or sweep.keywords or sum(map(_is_sweep, ast.walk(sweep))) > 1:
            raise InputError("sweep takes a plain list of values, as in effort=sweep(6,9,12)")
    count = math.prod(len(sweep.args) for sweep in sweeps)
    require_within(count, LIMITS.arms, "arms")
    blanks: list[ast.expr] = [ast.Call(ast.Name("sweep"), [], []) for _ in sweeps]
    family = arm_text(_fill(terms, sweeps, blanks))
    require_within(count * len(family), LIMITS.sweep_characters, "characters in all the arms of the sweep")
    choices = map(list, itertools.product(*(sweep.args for sweep in sweeps)))
    return family, [(_fill(terms, sweeps, doses), doses) for doses in choices]


def _is_sweep(node: ast.AST) -> TypeGuard[ast.Call]:
    return function_name(node) == "sweep"


def _trees(terms: list[Term]) -> Iterator[ast.expr]:
    for term in terms:
        for clause in itertools.chain.from_iterable(term):
            yield from (tree for tree in (clause.value, clause.start, clause.stop) if tree)


def _fill(terms: list[Term], sweeps: list[ast.Call], doses: list[ast.expr]) -> list[Term]:
    # deepcopy takes whatever its memo holds for an object as that object's copy.
    return copy.deepcopy(terms, {id(sweep): dose for sweep, dose in zip(sweeps, doses, strict=True)})


def _term(text: str) -> Term:
    action, timing = _cut_timing(text)
    listed = re.fullmatch(r"one_of\s*\((.*)\)", action, re.DOTALL)
    if not listed:
        return ((_clause(text),),)
    alternatives = [[_clause(piece) for piece in split(each, ";")] for each in split(listed[1], ",")]
    if len(alternatives) < 2:
        raise InputError(
            "one_of needs two or more alternatives with commas between them; none is the one to do nothing"
        )
    if timing is not None:
        if any(clause.start for alternative in alternatives for clause in alternative):
            raise InputError("one_of has times both inside and after it; keep one or the other")
        alternatives = [[_timed(clause, timing) for clause in alternative] for alternative in alternatives]
    return tuple(map(tuple, alternatives))


def _cut_timing(text: str) -> tuple[str, str | None]:
    action, *timing = split(text, "@")
    if len(timing) > 1:
        raise InputError("an intervention has one @; join several interventions with ;")
    return action, timing[0] if timing else None


def _clause(text: str) -> Clause:
    action, timing = _cut_timing(text)
    if action.lower() == "none":
        clause = Clause(None)
    elif action.startswith("one_of("):
        raise InputError("one_of cannot stand inside another one_of; list all the alternatives in one")
    elif written := re.fullmatch(r"([^=(]+?)\s*([-+*/]?=)(?!=)(.*)", action, re.DOTALL):
        if re.search(r",\s*[\w.]+\s*[-+*/]?=(?!=)", "".join(re.split(r"\(.*\)", written[3]))):
            raise InputError("join the interventions of one arm with ; and not with a comma")
        clause = Clause(parse(written[1]), written[2], parse(written[3]))
    else:
        hint = "write decimals with a point" if action[:1].isdigit() else FORM
        raise InputError(f"{action!r} is not an intervention; {hint}")
    return clause if timing is None else _timed(clause, timing)


def _timed(clause: Clause, timing: str) -> Clause:
    seconds = re.sub(_NUMBER, lambda match: match[1] if match[2] == "s" else repr(float(match[1]) / 1000), timing)
    start, *stop = split(seconds, ":")
    if len(stop) > 1:
        raise InputError(f"{timing!r} is not a time or a window; write @START or @START:STOP, in seconds")
    if stop and stop[0].startswith("+"):
        raise InputError(f"a stop is a time and not a duration; write :start{stop[0]}")
    clause = replace(clause, start=parse(start or "0") if stop else parse(start))
    return replace(clause, stop=parse(stop[0]) if stop[0] else None, until_end=not stop[0]) if stop else clause
