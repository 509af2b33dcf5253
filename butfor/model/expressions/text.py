"""A stored equation, for people to read."""

from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program
from butfor.model.expressions.tree import component_names


def program_text(program: Program, longest: int = 300) -> str:
    """An equation's right-hand side, for people to read."""
    texts: list[str] = []
    for node in program:
        symbol = OPERATORS[node.op].symbol if node.op in OPERATORS else ""
        args = [texts[index] for index in node.args if program[index].op not in ("noise", "frame_noise")]
        if symbol or node.op in ("negative", "item"):
            args = [
                f"({texts[index]})" if _needs_brackets(node, program[index], place) else texts[index]
                for place, index in enumerate(node.args)
            ]
        if node.op == "constant":
            text = ", ".join(f"{number:.6g}" for number in node.value)
            text = f"({text})" if node.width else text
        elif node.op == "item":
            text = component_names(args[0], program[node.args[0]].width)[int(node.value[0])]
        elif node.op in ("variable", "state", "time"):
            text = node.name or node.op
        elif window := _window_of(node, program):
            start, stop = (texts[index] for index in window.args)
            product = program[node.args[1]]
            value = texts[product.args[1]] if product.args else "0"
            text = f"{value} from {start} s" if stop == "inf" else f"{value} from {start} to {stop} s"
        elif symbol:
            text = f" {symbol} ".join(args)
        elif node.op == "negative":
            text = f"-{args[0]}"
        else:
            text = f"{'' if node.op == 'vector' else node.op}({', '.join([*node.name.split(), *args])})"
        texts.append(text if len(text) <= longest else text[: longest - 3] + "...")
    return texts[-1]


def _window_of(node: Node, program: Program) -> Node | None:
    """The window, if this node is the one that switches a force on and off."""
    if node.op != "where":
        return None
    share = program[node.args[0]]
    share = program[share.args[0]] if share.op == "each_frame" else share
    return share if share.op == "window" and len(program[node.args[1]].args) in (0, 2) else None


def _needs_brackets(outer: Node, inner: Node, place: int) -> bool:
    strength = {"add": 1, "subtract": 1, "multiply": 2, "divide": 2}
    if inner.op not in OPERATORS or not OPERATORS[inner.op].symbol:
        return False
    return strength.get(inner.op, 0) < strength.get(outer.op, 3) + place
