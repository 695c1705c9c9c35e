"""The parameters of a function, and how the arguments of a call fill them."""

import ast

from torchbisect.engine.syntax.names import Node


def positional_names(parameters: ast.arguments) -> list[str]:
    return [each.arg for each in (*parameters.posonlyargs, *parameters.args)]


def defaults_of(parameters: ast.arguments) -> dict[str, ast.expr | None]:
    """Map each named parameter, in order, to its default value, or to None if it has none."""
    positional = positional_names(parameters)
    defaults: dict[str, ast.expr | None] = dict.fromkeys(positional)
    defaults.update(zip(reversed(positional), reversed(parameters.defaults), strict=False))
    keyword_only = (each.arg for each in parameters.kwonlyargs)
    defaults.update(zip(keyword_only, parameters.kw_defaults, strict=True))
    return defaults


def required_names(parameters: ast.arguments) -> list[str]:
    return [name for name, default in defaults_of(parameters).items() if default is None]


def bound_arguments(parameters: ast.arguments, call: ast.Call) -> dict[str, Node]:
    """Return the expression that each parameter gets from a call, the positional ones first."""
    positional, defaults = positional_names(parameters), defaults_of(parameters)
    values: dict[str, Node] = {name: value for name, value in defaults.items() if value}
    values.update(zip(positional, call.args, strict=False))
    values |= {each.arg: each.value for each in call.keywords if each.arg and each.arg in defaults}
    if parameters.vararg:
        values[parameters.vararg.arg] = ast.Tuple(call.args[len(positional) :], ast.Load())
    if parameters.kwarg:
        rest = [each for each in call.keywords if each.arg not in defaults]
        values[parameters.kwarg.arg] = ast.Call(ast.Name("dict", ast.Load()), [], rest)
    return {name: values[name] for name in [*positional, *values] if name in values}


def accepts(parameters: ast.arguments, call: ast.Call, *, is_bound: bool) -> bool:
    """Whether the arguments may fit. A bound method gets its first one from its object."""
    positional = positional_names(parameters)
    plain = [each for each in call.args if not isinstance(each, ast.Starred)]
    count = len(plain) + 1 if is_bound else len(plain)
    keywords = {each.arg for each in call.keywords if each.arg}
    open_names = {*positional[count:], *(each.arg for each in parameters.kwonlyargs)}
    if count > len(positional) and not parameters.vararg:
        return False
    if keywords & set(positional[:count]) or (keywords - open_names and not parameters.kwarg):
        return False
    unpacks = len(plain) < len(call.args) or len(keywords) < len(call.keywords)
    return unpacks or set(required_names(parameters)) <= {*positional[:count], *keywords}
