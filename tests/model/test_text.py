"""A printed equation reads back as the same equation."""

import ast
import random

import numpy as np
import pytest

import butfor as bf
from butfor.model.arms.meanings import ExpressionReader
from butfor.model.arms.syntax import parse
from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.text import program_text
from butfor.model.expressions.tree import as_expression, operation
from butfor.model.names import Names


@bf.scene
def plain(s):
    s.a = bf.Uniform()
    s.v = bf.Uniform(shape=3)
    s.q = bf.Uniform(shape=4)
    s.long = bf.Uniform(shape=5)
    s.ball = bf.Body(bf.Sphere(0.1))


NAMES = Names.of(plain())
NUMBERS = (0.0, 1.0, 2.0, -3.0, 0.1 + 0.2, 1 / 3, -1e-9, 123456789.125, 1e22, np.inf, -np.inf, np.nan)
DISTRIBUTIONS = ("Normal", "Uniform", "LogUniform", "Bernoulli", "Choice")
FUNCTIONS = [name for name in OPERATORS if name not in DISTRIBUTIONS]
INFIX = [name for name in OPERATORS if OPERATORS[name].symbol] + ["negative", "power"] * 3


def program_of(expression):
    draws = {}
    return flatten(as_expression(expression), lambda draw: draws.setdefault(draw, str(len(draws))))


def unfolded(program):
    """A program as one tree, whatever it shares, with its draws numbered in the order in which they are met."""
    draws = {}

    def tree(node):
        name = draws.setdefault(node.name, len(draws)) if node.draws else node.name
        return node.op, node.width, name, repr(node.value), [tree(program[index]) for index in node.args]

    return tree(program[-1])


def read_back(text):
    """Read text as an arm's value is read, with the names that `:=` gives."""
    named = {}

    def special(tree):
        if isinstance(tree, ast.NamedExpr):
            named[tree.target.id] = reader.expression(tree.value)
            return named[tree.target.id]
        return named.get(tree.id) if isinstance(tree, ast.Name) else None

    reader = ExpressionReader(NAMES, special)
    return program_of(reader.expression(parse(text)))


def generated(chance):
    """An expression that is built from earlier ones at random, so that some parts are used twice."""
    parts = [NAMES.resolve(name) for name in ("a", "v", "q", "long", "time", "ball.velocity")]
    parts += [as_expression(number) for number in chance.sample(NUMBERS, 3)]

    def some(count):
        return [chance.choice(parts[-3:] if chance.random() < 0.5 else parts) for _ in range(count)]

    def applied(name):
        return operation(name, *some(OPERATORS[name].arity or chance.randint(1, 3)))

    ways = [
        *[lambda: applied(chance.choice(INFIX))] * 4,
        lambda: applied(chance.choice(FUNCTIONS)),
        lambda: some(1)[0][chance.randrange(5)],
        lambda: as_expression(some(chance.randint(1, 3))),
        lambda: chance.choice([bf.Normal, bf.Uniform, bf.LogUniform])(*some(2), shape=chance.choice([None, 3])),
        lambda: bf.Bernoulli(*some(1), shape=chance.choice([None, 1])),
        lambda: bf.Choice(some(2), p=chance.choice([None, some(2)]), shape=chance.choice([None, 2])),
    ]
    while len(parts) < 17:
        try:
            parts.append(chance.choice(ways)())
        except bf.InputError:
            continue
    return parts[-1]


def test_generated_expressions_read_back_as_themselves():
    chance = random.Random(0)
    for _ in range(1000):
        program = program_of(generated(chance))
        text = program_text(program)
        assert unfolded(read_back(text)) == unfolded(program), text


@pytest.mark.parametrize(
    "text",
    [
        "(-a) ** 4",
        "(-2) ** a",
        "Choice([0, 1, 2])",
        "Choice([0, a], p=(1, 3), shape=2)",
        "Uniform(0, 1, shape=3)",
        "(_1 := Normal(0, 1)) * _1 + Normal(0, 1)",
        "a - (a - 0.30000000000000004)",
    ],
)
def test_an_equation_is_printed_as_it_was_written(text):
    assert program_text(read_back(text)) == text


def test_what_only_a_scene_can_say_is_printed_as_a_scene_says_it():
    expression = bf.call(np.add, bf.previous("a", 2), bf.each_frame(bf.Normal()), shape=3)
    assert program_text(program_of(expression)) == 'call(add, previous("a", 2), each_frame(Normal(0, 1)), shape=3)'


def test_long_and_deeply_shared_equations_are_printed_whole():
    a = NAMES.resolve("a")
    assert program_text(program_of(sum([a] * 2999, start=a))) == " + ".join(["a"] * 3000)
    doubled = a
    for _ in range(100):
        doubled = doubled + doubled
    assert len(program_text(program_of(doubled))) < 2000
