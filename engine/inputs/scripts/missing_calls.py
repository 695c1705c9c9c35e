"""Call the tests or functions that a script defines and never calls."""

import ast
import re
from collections import Counter
from dataclasses import dataclass, field

from torchbisect.engine.inputs.scripts.pytest_calls import (
    DefinedTest,
    Function,
    arguments_of,
    call_of,
    fixture_mark,
    functions_in,
    is_test_case,
)
from torchbisect.engine.syntax.names import scope_names
from torchbisect.runners.repro.idle_scripts import called_in, does_work

_RUNNERS = re.compile(
    r"(unittest|pytest|absltest)\.main|(.*\.)?run_tests|.*TestRunner|.*\.loadTestsFrom\w+|globals"
)
_PYTEST_FIXTURES = {
    "capfd",
    "caplog",
    "capsys",
    "monkeypatch",
    "recwarn",
    "request",
    "tmp_path",
    "tmpdir",
}
_PYTEST_SETUP = re.compile(r"(setup|teardown)(_(module|function|class|method))?")
# Any other decorator may register the function, or change its arguments.
_PLAIN_DECORATOR = re.compile(r"\b(compile|optimize|no_grad|inference_mode|config\.patch|script)\b")
_RUN_PYTEST = 'sys.exit(pytest.main([__file__, "-q", "-s", "-p", "no:cacheprovider"]))'


@dataclass
class Calls:
    lines: list[str] = field(default_factory=list)  # the statements to add
    called: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, *lines: str) -> None:
        self.called.append(name)
        self.lines += lines

    def cannot_call(self, name: str, arguments: list[str]) -> None:
        self.warnings.append(
            f"It never calls {name}, and the values of its arguments ({', '.join(arguments)}) "
            "cannot be guessed. Add the call."
        )

    def appended_to(self, code: str) -> str:
        body = "".join(f"    {line}\n" for line in self.lines)
        return f'{code.rstrip()}\n\n\nif __name__ == "__main__":\n{body}' if body else code


def missing_calls(tree: ast.Module) -> Calls:
    """Return the calls that make the script do its work. There are none if it does so already."""
    calls = Calls()
    if any(map(_RUNNERS.fullmatch, called_in(tree))):
        return calls
    functions = functions_in(tree.body)
    is_used = _Uses(tree).include
    tests = [node for node in functions if _is_test(node) and not is_used(node)]
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and _tests_of(node)]
    every_test = [*filter(_is_test, functions), *(t for each in classes for t in _tests_of(each))]
    if every_test and not any(map(is_used, every_test)):
        _call_tests(tests, classes, tree, calls)
    elif not does_work(tree):
        _call_functions([node for node in functions if not is_used(node)], calls)
    return calls


def _call_functions(unused: list[Function], calls: Calls) -> None:
    mains = [node for node in unused if node.name == "main"]
    for node in mains or unused:
        if not all(_PLAIN_DECORATOR.search(ast.unparse(d)) for d in node.decorator_list):
            continue
        if arguments := arguments_of(node):
            calls.cannot_call(node.name, arguments)
        else:
            call = call_of(node, {})
            calls.add(node.name, f"print({call})" if _returns_value(node) else call)


def _call_tests(
    functions: list[Function], classes: list[ast.ClassDef], tree: ast.Module, calls: Calls
) -> None:
    """Call each test directly where that is possible, so that its exception ends the script."""
    cases = list(filter(is_test_case, classes))
    tests = [DefinedTest(function) for function in functions]
    for owner in classes:
        if not is_test_case(owner):
            tests += [DefinedTest(method, (owner,)) for method in _tests_of(owner)]
    defined = [node for node in ast.walk(tree) if isinstance(node, Function)]
    fixtures = {function.name for function in defined if fixture_mark(function)}
    needs_pytest = bool(fixtures) or any(_PYTEST_SETUP.fullmatch(f.name) for f in defined)
    fixtures |= _PYTEST_FIXTURES
    taken = scope_names(tree.body)
    for test in tests:
        name, loops = test.function.name, test.loops(taken)
        lacking = test.fixtures if loops else arguments_of(test.function)
        if not loops and all("mark." in ast.unparse(mark.func) for mark in test.marks):
            needs_pytest = True
            calls.add(name)
        elif unknown := [each for each in lacking if each not in fixtures]:
            calls.cannot_call(name, unknown)
        else:
            needs_pytest |= bool(lacking)
            calls.add(name, *(loops or [test.call({})]))
    if needs_pytest and calls.called:
        calls.lines = [_RUN_PYTEST]
        calls.called += [case.name for case in cases]
    else:
        _call_test_cases(cases, tree, calls)


def _call_test_cases(cases: list[ast.ClassDef], tree: ast.Module, calls: Calls) -> None:
    is_generated = any("instantiate_" in name for name in called_in(tree))
    runnable = []
    for case in cases:
        bare = (test for test in _tests_of(case) if not _gets_arguments(test))
        lacking = sorted({name for test in bare for name in arguments_of(test)})
        if lacking and not is_generated:
            calls.cannot_call(case.name, lacking)
        else:
            runnable.append(case)
    calls.called += [case.name for case in runnable]
    # `debug` lets a test's exception end the script, but it does the same for a skipped test.
    if runnable and (is_generated or any("skip" in ast.unparse(case) for case in runnable)):
        calls.lines.append("unittest.main()")
    else:
        load = "unittest.TestLoader().loadTestsFromTestCase"
        calls.lines += [f"{load}({case.name}).debug()" for case in runnable]


def _gets_arguments(test: Function) -> bool:
    return any(re.search(r"patch|parameterized|given", ast.unparse(d)) for d in test.decorator_list)


def _returns_value(parent: ast.AST) -> bool:
    return any(
        bool(node.value) if isinstance(node, ast.Return) else _returns_value(node)
        for node in ast.iter_child_nodes(parent)
        if not isinstance(node, Function)
    )


def _is_test(node: Function) -> bool:
    return node.name.startswith("test") and not fixture_mark(node)


def _tests_of(owner: ast.ClassDef) -> list[Function]:
    """Return the tests of a test class. A model's `test_step` is not one."""
    has_no_base = all(ast.unparse(base) == "object" for base in owner.bases)
    methods = functions_in(owner.body)
    takes_arguments = any(node.name == "__init__" and arguments_of(node) for node in methods)
    if takes_arguments or not (has_no_base or is_test_case(owner)):
        return []
    return list(filter(_is_test, methods))


class _Uses:
    """The names and attributes that a script uses."""

    def __init__(self, tree: ast.Module) -> None:
        self._top_level = set(tree.body)
        self._counts = self._count(tree)

    def include(self, function: Function) -> bool:
        """Whether code outside the function names it. Only a method can be an attribute."""
        kinds = [ast.Name] if function in self._top_level else [ast.Name, ast.Attribute]
        inside = self._count(function)
        return any(
            self._counts[kind, function.name] > inside[kind, function.name] for kind in kinds
        )

    @staticmethod
    def _count(root: ast.AST) -> Counter[tuple[object, object]]:
        nodes = (node for node in ast.walk(root) if isinstance(node, ast.Name | ast.Attribute))
        return Counter((type(n), n.id if isinstance(n, ast.Name) else n.attr) for n in nodes)
