"""Turn one pytest test into a script that calls it, with its fixtures and parameters."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.nesting import require_shallow_code
from torchbisect.runners.common.text import decode_script, parse
from torchbisect.runners.projects.reading import read_pyproject
from torchbisect.runners.repro.repro import Repro

_SCRIPT = "repro.py"
_MOST_CASES = 40
_BUILT_IN = {
    "tmp_path": "import pathlib, tempfile\ntmp_path = pathlib.Path(tempfile.mkdtemp())",
    "monkeypatch": "import pytest\nmonkeypatch = pytest.MonkeyPatch()",
}
_Choices = list[list[str]]  # for each step, the statements of which one is taken


def as_scripts(repro: Repro) -> list[Repro]:
    """A test gives a script for each set of parameters, the likeliest first. A script stays."""
    if not repro.project:
        require_shallow_code(parse(repro.source), repro.name)
        return [repro]
    named = [repro.test or "", *(repro.pytest_arguments or ())]
    test = next((each for each in named if "::" in each), None)
    if test is None:
        raise BadInputError("name one test of the project, with --test FILE::TEST", "test")
    place, _, case = test.partition("[")
    file, *names = place.split("::")
    if (path := PurePosixPath(file)).as_posix() not in repro.files:
        raise BadInputError(f"the project has no file {file}", "test")
    conftests = [str(folder / "conftest.py") for folder in reversed(path.parents)]
    modules = [_module(repro, each) for each in (*conftests, str(path)) if each in repro.files]
    tree = ast.Module([node for module in modules for node in module.body], [])
    tree.body.sort(key=lambda node: getattr(node, "module", None) != "__future__")
    calls = ["\n".join(each) for each in itertools.islice(_calls(tree, names), 10 * _MOST_CASES)]
    words = set(re.findall(r"[\w.]+", case))
    calls.sort(key=lambda call: -len(words.intersection(re.findall(r"[\w.]+", call))))
    helpers = _helpers(repro, path)
    options = repro.header.options.model_copy(update={"files": list(helpers)})
    header = repro.header.model_copy(
        update={"tool": repro.header.tool.model_copy(update={"torchbisect": options})}
    )
    script = replace(repro, command=("python", _SCRIPT), header=header, project=None, path=None)
    text = ast.unparse(_WithoutPytest().visit(tree))
    return [
        replace(script, files={_SCRIPT: f"{text}\n{call}\n".encode(), **helpers})
        for call in calls[:_MOST_CASES]
    ]


def _module(repro: Repro, file: str) -> ast.Module:
    """Its relative imports become absolute."""
    try:
        tree = parse(decode_script(repro.files[file], file))
    except SyntaxError as error:
        raise BadInputError(f"{file}, line {error.lineno}: syntax error: {error.msg}") from None
    require_shallow_code(tree, file)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            package = PurePosixPath(file).parts[: -node.level]
            node.module, node.level = ".".join(filter(None, [*package, node.module])), 0
    return tree


def _helpers(repro: Repro, test: PurePosixPath) -> dict[str, bytes]:
    """The files that the test can import and that are not installed."""
    files = repro.files
    is_installed = {"project", "build-system"} & read_pyproject(files).keys() or "setup.py" in files
    paths = map(PurePosixPath, files)
    near = [p for p in paths if not is_installed or p.parts[:-1][:1] == test.parts[:-1][:1]]
    beside = {p.name: files[str(p)] for p in near if p.parent == test.parent and p.suffix == ".py"}
    found = {str(path): files[str(path)] for path in near} | beside
    return {name: data for name, data in found.items() if name not in (_SCRIPT, "__init__.py")}


def _calls(tree: ast.Module, names: list[str]) -> Iterator[tuple[str, ...]]:
    scopes: list[ast.Module | ast.ClassDef] = [tree]
    for name in names[:-1]:
        scopes += [n for n in scopes[-1].body if isinstance(n, ast.ClassDef) and n.name == name]
    functions = {n.name: n for s in scopes for n in s.body if isinstance(n, ast.FunctionDef)}
    if names[-1] not in functions:
        raise BadInputError(f"the file defines no test {names[-1]}", "test")
    test, owner = functions[names[-1]], scopes[-1]
    steps: _Choices = []
    if isinstance(owner, ast.ClassDef):
        is_unittest = any("TestCase" in ast.unparse(base) for base in owner.bases)
        steps.append([f"case = {'.'.join(names[:-1])}({repr(test.name) * is_unittest})"])
        setups = ("setUpClass", "setup_class", "setUp", "setup_method")
        steps += [[_call(functions[name], "None")] for name in setups if name in functions]
    marks = [*getattr(owner, "decorator_list", ()), *test.decorator_list]
    given = {name for mark in marks for name in _parametrize(mark, steps)}
    fixtures = {name: node for name, node in functions.items() if _fixture_mark(node)}

    def provide(name: str) -> None:
        if name in given:
            return
        given.add(name)
        if name not in fixtures:
            if name not in _BUILT_IN:
                raise BadInputError(
                    f"the test needs the fixture {name}, which a script cannot make"
                )
            steps.append([_BUILT_IN[name]])
            return
        for each in (each for each in _parameters(fixtures[name]) if each != "request"):
            provide(each)
        steps.extend(_fixture_steps(fixtures[name]))

    automatic = [name for name, node in fixtures.items() if "autouse=True" in _fixture_mark(node)]
    for name in (*automatic, *_parameters(test)):
        provide(name)
    return itertools.product(*steps, [_call(test)])


def _fixture_steps(fixture: ast.FunctionDef) -> _Choices:
    """Its value takes the function's name, so the function gets another."""
    name, fixture.name = fixture.name, f"make_{fixture.name}"
    keywords = (k for mark in fixture.decorator_list for k in getattr(mark, "keywords", ()))
    requests = [
        [
            f"import types\nrequest = types.SimpleNamespace(param={value})"
            for value in _each(k.value)
        ]
        for k in keywords
        if k.arg == "params"
    ]
    if any(isinstance(node, ast.Yield) for node in ast.walk(fixture)):
        return [*requests, [f"{name}_steps = {_call(fixture)}\n{name} = next({name}_steps)"]]
    return [*requests, [f"{name} = {_call(fixture)}"]]


def _parametrize(mark: ast.expr, steps: _Choices) -> list[str]:
    """Add the step that sets a mark's parameters, and return their names."""
    match mark:
        case ast.Call(ast.Attribute(attr="parametrize"), [listed, values, *_]):
            names = re.findall(r"\w+", ast.unparse(listed))
            steps.append([f"{', '.join(names)} = {value}" for value in _each(values)])
            return names
    return []


def _each(values: ast.expr) -> list[str]:
    if not isinstance(values, ast.List | ast.Tuple):
        return [f"list({ast.unparse(values)})[{number}]" for number in range(8)]
    return [
        ", ".join(map(ast.unparse, item.args))
        if isinstance(item, ast.Call) and ast.unparse(item.func).endswith("param")
        else ast.unparse(item)
        for item in values.elts
    ]


def _parameters(function: ast.FunctionDef) -> list[str]:
    arguments = function.args.args[: len(function.args.args) - len(function.args.defaults)]
    return [each.arg for each in arguments if each.arg not in ("self", "cls")]


def _call(function: ast.FunctionDef, value: str = "") -> str:
    is_method = any(each.arg in ("self", "cls") for each in function.args.args[:1])
    arguments = ", ".join(value or name for name in _parameters(function))
    return f"{'case.' * is_method}{function.name}({arguments})"


def _fixture_mark(function: ast.FunctionDef) -> str:
    return next(
        (text for text in map(ast.unparse, function.decorator_list) if "fixture" in text), ""
    )


class _WithoutPytest(ast.NodeTransformer):
    """Remove marks, fixture decorators, and the file's own way to start its tests."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
            return ast.Pass()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            marks = re.compile(r"(pytest\.)?(mark\.|fixture)")
            node.decorator_list = [
                d for d in node.decorator_list if not marks.match(ast.unparse(d))
            ]
        return super().generic_visit(node)
