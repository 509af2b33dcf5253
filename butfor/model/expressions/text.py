"""A stored equation, for people to read."""

from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program
from butfor.model.expressions.tree import component_names

_ELLIPSIS = "..."

# Any other infix operation gets brackets, and puts them around its operands, whatever Python would do.
_PRECEDENCE = {"add": 1, "subtract": 1, "multiply": 2, "divide": 2}
_LOOSEST = 0
_TIGHTEST = 3


def program_text(program: Program, longest: int = 300) -> str:
    """Return an equation's right-hand side, cut to at most `longest` characters."""
    texts: list[str] = []
    for node in program:
        text = _node_text(node, program, texts)
        if len(text) > longest:
            text = text[: longest - len(_ELLIPSIS)] + _ELLIPSIS
        texts.append(text)
    return texts[-1]


def _node_text(node: Node, program: Program, texts: list[str]) -> str:
    """Return the text of one node, given the `texts` of those before it."""
    if node.is_constant:
        numbers = ", ".join(f"{number:.6g}" for number in node.value)
        return f"({numbers})" if node.width else numbers
    if node.reads_present_value:
        return node.name
    if node.op == "time":
        return "time"
    if node.op == "item":
        (vector,) = _operands(node, program, texts)
        return component_names(vector, program[node.args[0]].width)[node.component]
    if node.op == "negative":
        (operand,) = _operands(node, program, texts)
        return f"-{operand}"
    if _symbol(node):
        return f" {_symbol(node)} ".join(_operands(node, program, texts))
    windowed_load = _windowed_load_text(node, program, texts)
    if windowed_load:
        return windowed_load
    # A distribution is shown as its author wrote it, without its uniform draw.
    arguments = [texts[index] for index in node.args if not program[index].draws]
    function = "" if node.op == "vector" else node.op
    return f"{function}({', '.join([*node.name.split(), *arguments])})"


def _symbol(node: Node) -> str:
    return OPERATORS[node.op].symbol if node.is_pure else ""


def _operands(node: Node, program: Program, texts: list[str]) -> list[str]:
    """Return the texts of a node's arguments, in brackets where they would otherwise be misread."""
    outer = _PRECEDENCE.get(node.op, _TIGHTEST)
    operands = []
    for position, index in enumerate(node.args):
        inner = _PRECEDENCE.get(program[index].op, _LOOSEST)
        binds_less = inner < outer if position == 0 else inner <= outer
        operands.append(f"({texts[index]})" if binds_less and _symbol(program[index]) else texts[index])
    return operands


def _windowed_load_text(node: Node, program: Program, texts: list[str]) -> str | None:
    """Return "VALUE from START to STOP s" for `where(share, share * VALUE, 0)`, which is how `Force` stores that."""
    if node.op != "where":
        return None
    share, product, _zero = (program[index] for index in node.args)
    if share.op == "each_frame":
        share = program[share.args[0]]
    if share.op != "window" or len(product.args) not in (0, 2):
        return None
    start, stop = (texts[index] for index in share.args)
    value = texts[product.args[1]] if product.args else "0"
    return f"{value} from {start} s" if stop == "inf" else f"{value} from {start} to {stop} s"
