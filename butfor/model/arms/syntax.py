"""The text of the expressions in arms and filters, as Python's syntax trees. Text is parsed, and never evaluated."""

import ast
import re
import warnings
from typing import NoReturn

from butfor.errors import InputError
from butfor.model.limits import FORMAT_LIMITS, require_within

_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*"})
_LARGEST_NUMBER = 1e300
_LARGEST_WRITTEN_WHOLE = 1e15

_KEYWORD_ARGUMENT = re.compile(r"[(,] ?\w+ ?=")
_FOREIGN_LOGIC = re.compile(r"&&|\|\||!(?!=)|[≤≥≠]|(?<![<>=!])=(?!=)|\b(AND|OR|NOT)\b")
_NUMBER_WITH_UNIT = re.compile(r"\d\s*[a-df-zA-Z]")
_NUMBERS_WITHOUT_COMMA = re.compile(r"\d\s+-?\d")
_DECIMAL_COMMA = re.compile(r"\d,\d")


def split(text: str, separator: str) -> list[str]:
    """Return the stripped pieces between the separators that are outside all brackets."""
    pieces = []
    depth = 0
    start = 0
    for position, character in enumerate(text):
        if character in "([":
            depth += 1
            require_within(depth, FORMAT_LIMITS.nesting, "nested brackets")
        elif character in ")]":
            depth -= 1
            if depth < 0:
                break
        elif character == separator and depth == 0:
            pieces.append(text[start:position].strip())
            start = position + 1
    if depth != 0:
        raise InputError("its brackets do not match")
    return [*pieces, text[start:].strip()]


def tidied(text: str) -> str:
    """Return text with plain signs and single spaces, in place of those that it gets when pasted from a document."""
    return " ".join(text.translate(_TYPOGRAPHY).split())


def parse(text: str) -> ast.expr:
    """Return the tree of an expression, with the ways of typing one thing reduced to one."""
    require_within(len(text), FORMAT_LIMITS.arm_characters, "characters")
    tidy = tidied(text)
    if not tidy:
        raise InputError("a value or a time is missing")
    if re.search(r"[#'\"\\]", tidy):
        raise InputError(f"{text!r} has a quote, a backslash or a #, and expressions hold only numbers and names")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(tidy, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{text!r} is not an expression{_syntax_hint(text)}") from None
    _check_depth(tree)
    canonical: ast.expr = _Canonicaliser().visit(tree)
    return canonical


def text_of(tree: ast.expr) -> str:
    """Return the one spelling of a parsed expression, which has spaces only between words."""
    return re.sub(r"(?<!\w) | (?!\w)", "", ast.unparse(tree))


def dotted_name(tree: ast.expr) -> str | None:
    """Return the text of a name such as `crate.mass`, and None for any other tree."""
    if isinstance(tree, ast.Name):
        return tree.id
    if isinstance(tree, ast.Attribute):
        owner = dotted_name(tree.value)
        return None if owner is None else f"{owner}.{tree.attr}"
    return None


def function_name(tree: ast.AST) -> str:
    """Return the name of the function that a tree calls, without NumPy's prefixes, or "" if it is no call."""
    if not isinstance(tree, ast.Call):
        return ""
    return re.sub(r"^(np|numpy)\.(linalg\.)?", "", dotted_name(tree.func) or "")


def _syntax_hint(text: str) -> str:
    """Return the end of the message about text that Python cannot parse: the likeliest mistake, if there is one."""
    if _FOREIGN_LOGIC.search(_KEYWORD_ARGUMENT.sub("", tidied(text))):
        return "; compare with == != <= >=, and join conditions with and, or, not"
    if _NUMBER_WITH_UNIT.search(text):
        return "; leave out units, which are always SI"
    if _NUMBERS_WITHOUT_COMMA.search(text):
        return "; separate numbers with commas"
    if _DECIMAL_COMMA.search(text):
        return "; write decimals with a point"
    return ""


def _check_depth(tree: ast.expr) -> None:
    """Refuse a tree that is too deep for the recursive code that reads it."""
    depth = 0
    level = list(ast.iter_child_nodes(tree))
    while level:
        depth += 1
        require_within(depth, FORMAT_LIMITS.nesting, "nested operations")
        level = [child for node in level for child in ast.iter_child_nodes(node)]


class _Canonicaliser(ast.NodeTransformer):
    """Writes 2.0 as 2, true as True and a list as a tuple, and refuses the forms that are easily misread."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        number = node.value
        if not isinstance(number, int | float):
            raise InputError(f"{number!r} is not a number; to remove a body, write NAME.present=False")
        if abs(number) > _LARGEST_NUMBER:
            raise InputError("a number is larger than 1e300; write inf for infinity")
        is_whole = isinstance(number, float) and number.is_integer() and number < _LARGEST_WRITTEN_WHOLE
        return ast.Constant(int(number) if is_whole else number)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        word = node.id.lower()
        return ast.Constant(word == "true") if word in ("true", "false") else node

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts], ast.Load())

    def visit_BitXor(self, _: ast.BitXor) -> NoReturn:
        raise InputError("^ is ambiguous; write ** for a power, or != for exclusive or")

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        # Python reads `a>1 & b<2` as `a > (1&b) < 2`, which nobody means.
        sides = (node.left, *node.comparators)
        if any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr | ast.Invert) for side in sides):
            raise InputError("&, | and ~ bind before a comparison; bracket it, as in (a>1)&(b<2), or use and, or, not")
        return self.generic_visit(node)
