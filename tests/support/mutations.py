"""Mechanical mutations of a function: each makes one small slip, of a kind that people make."""

import ast
import copy

OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.Eq: [ast.NotEq, ast.GtE],
    ast.Gt: [ast.Lt],
    ast.Lt: [ast.Gt],
    ast.GtE: [ast.LtE, ast.Eq],
    ast.LtE: [ast.GtE],
    ast.NotIn: [ast.In],
}
NAMES = {
    "min": ["max", "mean"],
    "max": ["min", "sum"],
    "argmin": ["argmax"],
    "argmax": ["argmin"],
    "sum": ["mean", "max"],
    "zeros": ["ones"],
    "ones": ["zeros"],
    "norm1": ["norm2"],
    "norm2": ["norm1"],
    "sign": ["abs"],
}


def _alternatives(node, parameters):
    """Yield what might be written in place of a node of the syntax tree."""
    match node:
        case ast.operator() | ast.cmpop():
            yield from (operator() for operator in OPERATORS.get(type(node), []))
        case ast.BinOp(left, operator, right):
            yield from (left, right)
            yield from [ast.BinOp(right, operator, left)] * isinstance(operator, ast.Sub | ast.Div)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Constant(int() | float() as number):
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Name(name, ast.Load()):
            others = [each for each in parameters if each != name and name in parameters]
            yield from (ast.Name(each, ast.Load()) for each in NAMES.get(name, others))
        case ast.Attribute(value, name):
            yield from (ast.Attribute(value, each, node.ctx) for each in NAMES.get(name, []))
            yield from [value] * (name == "T")
        case ast.Call(function, arguments):
            yield from arguments[:1]
            yield from [function.value] if isinstance(function, ast.Attribute) else []
        case ast.AugAssign(target, _, value):
            yield from (ast.Assign([target], value, lineno=0), ast.Pass())
        case ast.If(_, body):
            yield ast.If(ast.Constant(True), body, [])
    match node:  # Slips in a sum of squares
        case ast.Call(ast.Attribute(ast.BinOp(base, ast.Pow(), ast.Constant(2)), "sum")):
            axis = ", ".join(map(ast.unparse, node.keywords))
            for slip in "({}).sum({}) ** 2", "abs({}).sum({})", "(({})[..., :1] ** 2).sum({})":
                yield ast.parse(slip.format(ast.unparse(base), axis), mode="eval").body


def _places(node):
    """Yield each node below this one, after its parent, its field there and its index in that."""
    for name, value in ast.iter_fields(node):
        for index, child in enumerate(value) if isinstance(value, list) else [(None, value)]:
            if isinstance(child, ast.AST):
                yield node, name, index, child
                yield from _places(child)


def mutants(source, name):
    """Map each changed line to the `source` in which the function `name` has that line."""
    tree = ast.parse(source)
    function = next(node for node in tree.body if getattr(node, "name", "") == name)
    parameters = [each.arg for each in function.args.args]
    lines, found = ast.unparse(tree).splitlines(), {}
    for parent, field, index, child in list(_places(function)):
        before = getattr(parent, field)
        for alternative in _alternatives(child, parameters):
            after = alternative if index is None else copy.copy(before)
            if index is not None:
                after[index] = alternative
            setattr(parent, field, after)
            code = ast.unparse(tree)
            setattr(parent, field, before)
            for line in set(code.splitlines()) - set(lines):
                found[line.strip()] = code
    return found
