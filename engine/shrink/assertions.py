"""Forms of a small program that end in an assertion, which holds on the good build."""

import ast
import math
import re
from collections.abc import Collection, Iterator

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.candidates import Candidates
from torchbisect.engine.shrink.program import Program
from torchbisect.engine.shrink.statements import is_print
from torchbisect.engine.shrink.trees import uid_of
from torchbisect.engine.shrink.values import Value, record, with_start
from torchbisect.engine.syntax.names import Node, bound_by, dotted, free_name, stores, walk
from torchbisect.engine.trials.side import BAD, GOOD, Side

_LONGEST_VALUE = 60  # after an error, where any value will do
# Ways to read a printed value, each with the longest literal for which it is preferred.
_READINGS = [("{}", 70), ("{}.sum().item()", 70), ("{}", 1000), ("str({})", 1000)]
_SEEDS = {"torch": "{}.manual_seed(0)", "numpy": "{}.random.seed(0)", "random": "{}.seed(0)"}
_METERS = {
    "time": ("time", "time.perf_counter()", "seconds"),
    "memory": ("resource", "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss", "kibibytes"),
}


def ends_in_assertion(program: Program) -> bool:
    return bool(re.search(r"\bassert|\.assert|raise ", trees.text_of(program.tree.body[-1])))


def seeded(program: Program) -> Program:
    """Seed the generators as the trials did."""
    plain = (node for node in program.tree.body if isinstance(node, ast.Import))
    aliases = {alias.name: bound_by(alias) for node in plain for alias in node.names}
    lines = [form.format(aliases[name]) for name, form in _SEEDS.items() if name in aliases]
    lines = [line for line in lines if line.partition("(")[0] not in program.text]
    return Program(with_start(program.tree, trees.statements_in("\n".join(lines))))


def asserting_a_value(program: Program, candidates: Candidates) -> Iterator[Program]:
    """For a program that raises on the bad build: assert what the good build computes."""
    *body, last = program.tree.body
    if isinstance(last, ast.Try) and not last.orelse:
        error = trees.statements_in("raise AssertionError('no error was raised')")
        yield _of(program, [*body, trees.changed(last, orelse=error)])
    names = [n for node in reversed(program.tree.body) for n in _assigned(node)]
    gradients = [f"{name}.grad" for name in names if ".backward(" in program.text]
    options = [([*body, last], text) for text in (*gradients, *names)]
    if isinstance(last, ast.Expr):
        result = free_name("result", stores(program.tree))
        options.insert(0, ([*body, trees.assignment(result, last.value)], result))
        options[1:1] = _with_named_input(program)
    for statements, text in options[:6]:
        value = _value(program, statements, text, candidates, GOOD)
        if value.exact and value.exact != "None" and len(value.exact) <= _LONGEST_VALUE:
            yield _of(program, statements, _assertion(text, value.exact))
        if value.shape:
            yield _of(program, statements, f"assert {text}.shape == {value.shape}")
    if isinstance(last, ast.Expr):
        yield _of(program, options[0][0], f"assert {options[0][1]} is not None")
    if names:
        yield _of(program, [*body, last], f"assert {names[0]} is not None")


def _with_named_input(program: Program) -> list[tuple[list[Node], str]]:
    """A call that returns nothing may change its argument, which then needs a name."""
    *body, last = program.tree.body
    name = free_name("x", stores(program.tree))
    made = [each for each in getattr(last.value, "args", ()) if isinstance(each, ast.Call)]
    if not made:
        return []
    call = trees.edited(last, {uid_of(made[-1]): trees.put(trees.name(name))})
    return [([*body, trees.assignment(name, made[-1]), call], name)]


def asserting_the_output(
    program: Program, kept: Collection[int], candidates: Candidates
) -> Iterator[Program]:
    """For a program that prints something else: assert what the good build prints."""
    prints = [each for each in program.latest_first if is_print(each)]
    for node in [each for each in prints if uid_of(each) in kept] or prints:
        for printed in _printed(node.value):
            name = free_name("result", stores(program.tree))
            if node is not program.tree.body[-1]:
                added = f"{name}.append({trees.text_of(printed)})"
                tree = trees.edited(
                    program.tree, {uid_of(node): trees.put(trees.statements_in(added))}
                )
                statements = with_start(tree, trees.statements_in(f"{name} = []")).body
            elif dotted(printed):
                statements, name = program.tree.body[:-1], trees.text_of(printed)
            else:
                statements = [*program.tree.body[:-1], trees.assignment(name, printed)]
            for form, longest in _READINGS:
                text = form.format(name)
                good, bad = (_value(program, statements, text, candidates, s) for s in (GOOD, BAD))
                if good.exact and good.exact != bad.exact and len(good.exact) <= longest:
                    yield _of(program, statements, _assertion(text, good.exact))


def asserting_the_cost(program: Program, check: str, candidates: Candidates) -> Iterator[Program]:
    """The limit lies between the costs of the two builds on this machine."""
    module, meter, unit = _METERS[check]
    start = free_name("start", stores(program.tree))
    tree = with_start(program.tree, trees.statements_in(f"import {module}\n{start} = {meter}"))
    body = [*tree.body, *trees.statements_in(f"{unit} = {meter} - {start}")]
    script = candidates.script.with_source(_of(program, body, f"print('\\n', {unit})").text)
    costs: dict[Side, list[float]] = {GOOD: [], BAD: []}
    for side in (GOOD, BAD, GOOD, BAD):
        printed = candidates.run_cold(side, script, candidates.pair.conditions[side]).log.split()[
            -1:
        ]
        if not (printed and re.fullmatch(r"[\d.]+(e-\d+)?", printed[0])):
            return
        costs[side].append(float(printed[0]))
    good, bad = max(costs[GOOD]), min(costs[BAD])
    limit = float(f"{math.sqrt(max(good, bad / 16) * bad):.2g}")
    if good < limit < bad:
        yield _of(program, body, f"assert {unit} < {limit:.10g}, {unit}")


def _of(program: Program, body: list[Node], last: str = "") -> Program:
    return Program(trees.changed(program.tree, body=[*body, *trees.statements_in(last)]))


def _assigned(node: Node) -> list[str]:
    return list(stores(*node.targets)) if isinstance(node, ast.Assign) else []


def _printed(call: Node) -> Iterator[Node]:
    for argument in call.args:
        shown = [each.value for each in walk(argument) if isinstance(each, ast.FormattedValue)]
        if shown:
            yield from shown
        elif not isinstance(argument, ast.Constant | ast.Starred):
            yield argument


def _value(
    program: Program, body: list[Node], text: str, candidates: Candidates, side: Side
) -> Value:
    tree = _of(program, body, f"({text})").tree
    asked = tree.body[-1].value
    return record(candidates, side, tree, [asked], compiles=True).get(uid_of(asked), (Value(),))[0]


def _assertion(text: str, expected: str) -> str:
    expected = expected.replace(", requires_grad=True", "")
    constants = (n.value for n in walk(trees.expression(expected)) if isinstance(n, ast.Constant))
    has_float = any(isinstance(each, float) for each in constants)
    if not (has_float or re.search(r"^[\[(]*(torch\.(tensor|full|ones|zeros)|float)\(", expected)):
        return f"assert {text} == {expected}"
    # Python's floats would be compared as doubles, but the literal has the digits of a float32.
    options = ", rtol=1e-5, atol=0" if has_float and "torch." not in expected else ""
    if "nan" in expected:
        options += ", equal_nan=True"
    return f"torch.testing.assert_close({text}, {expected}{options})"
