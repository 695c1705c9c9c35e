"""Each limit on input, under a cap on memory and on CPU time.

An input is tried at the limit, and just past it. A limit that takes long to reach is first lowered,
and the cap on time with it. `nox -s fuzz` lowers none.
"""

import json
import math
import multiprocessing
import os
import resource
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.fuzz.conftest import IS_LONG
from tests.support.commands import cli, only
from tests.support.server import Index
from torchbisect import matrix
from torchbisect.engine.inputs.environments.reading import read_snapshot, snapshot_text
from torchbisect.engine.matrix.run import require_few_cells
from torchbisect.given import read_input
from torchbisect.runners.builds.version_text import parse_versions
from torchbisect.runners.common import limits
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.indexes import Indexes
from torchbisect.runners.projects.reading import load_project
from torchbisect.runners.repro.repro import load_repro

MEMORY, CPU_SECONDS, CPU_SECONDS_TO_REFUSE = 3 << 30, 150, 15
_CONTEXT = multiprocessing.get_context("forkserver")


def saved(name, text):
    Path(name).write_text(text)
    return Path(name)


def filled(size, start, line, end=""):
    """Text of exactly this size. `line` makes the line of each number."""
    lines, room = [], size - len(start) - len(end)
    while room >= len(each := line(len(lines))):
        lines.append(each)
        room -= len(each)
    return start + "".join(lines) + "\n" * room + end


def code(number):
    return f"def f{number}(x):\n    return torch.add(x, {number}).cuda()  # a step\n"


def with_header(toml):
    lines = "".join(f"# {line}\n" for line in toml.split("\n"))
    return saved("r.py", f"# /// script\n{lines}# ///\nimport torch\n")


def drafted(name, text):
    assert read_input(str(saved(name, text))).draft(block="1", portable=True).source


def notebook(sources, image=""):
    outputs = [{"output_type": "display_data", "data": {"image/png": image}}]
    cells = [{"cell_type": "code", "source": each, "outputs": []} for each in sources]
    return json.dumps({"cells": [*cells[1:], cells[0] | {"outputs": outputs}]})


def environment(text):
    assert read_snapshot(snapshot_text(str(saved("env.txt", text))), "env.txt").packages


def script(size):
    load_repro(saved("r.py", filled(size, "import torch\n", code)))


def header(size):
    load_repro(with_header(filled(size - 1, "[tool.torchbisect.env]\n", lambda n: f"A{n} = ''\n")))


def dependencies(count):
    load_repro(with_header(f"dependencies = {[f'lib{n}>=1' for n in range(count)]}"))


def files(size):
    for name, part in (("a.bin", size // 2), ("b.bin", size - size // 2)):
        os.truncate(saved(name, ""), part)
    load_repro(with_header("[tool.torchbisect]\nfiles = ['a.bin', 'b.bin']"))


def file_count(count):
    for number in range(count):
        saved(f"{number}.txt", "")
    load_project(".", ["pytest"])


def report(size):
    start = f"It broke in torch 2.8.\n\nimport torch\n{''.join(map(code, range(size // 200)))}\n"
    log = 'Traceback (most recent call last):\n  File "a.py", line {}, in f\n    f(x)\nE: no\n'
    drafted("report.md", filled(size, start, log.format))


def report_blocks(count):
    drafted("report.md", "".join(f"```\nimport torch\nf({n})\n```\n" for n in range(count)))


def notebook_size(size):
    drafted("a.ipynb", notebook(["import torch"], "A" * (size - len(notebook(["import torch"])))))


def notebook_cells(count):
    drafted("a.ipynb", notebook(list(map(code, range(count)))))


def code_depth(depth):
    drafted("r.py", "x = " + "+".join(["1"] * (depth - 2)))


def toml(size):
    saved("pyproject.toml", filled(size, "[tool.other]\n", lambda n: f"key{n} = 'value'\n"))
    load_settings()


def data_depth(depth):
    environment(f'[{{"name": "a", "version": "1", "b": {"[" * (depth - 2)}{"]" * (depth - 2)}}}]')


def environment_size(size):
    start = '[[package]]\nname = "a"\nversion = "1"\nwheels = [\n'
    environment(filled(size, start, lambda n: f'{{ url = "https://a/{n:0150}" }},\n', "]"))


def conda_yaml(size):
    environment(filled(size, "dependencies:\n- a=1\n", lambda n: f"- _lib{n}=1.0=h1\n"))


def packages(count):
    environment("".join(f"lib{n}==1.0\n" for n in range(count)))


def version_text(size):
    parse_versions(filled(size, "", lambda n: f"2.{n}, "), "torch")


def combinations(count):
    RunOptions(with_=[f"lib=={n}" for n in range(count)]).combinations()


def cells(count):
    require_few_cells(range(count), RunOptions(), ["2.8"])


def index_page(size):
    server = Index()
    name = "torch-2.{0}.0-py3-none-any.whl"
    link = f'<a href="/{name}#sha256={{0:064}}" data-core-metadata="sha256={{0:064}}">{name}</a>'
    server.pages["/simple/torch/"] = filled(size, "", link.format).encode()
    os.environ["PIP_INDEX_URL"] = server.simple
    with Indexes(load_settings(), Progress()) as indexes:
        assert indexes.index.files("torch")


# For each limit: what reads an input of some size, and the size that CI lowers the limit to.
READERS = {
    "SCRIPT": (script, 50_000),
    "HEADER": (header, None),
    "DEPENDENCIES": (dependencies, None),
    "FILES": (files, 10_000_000),
    "FILE_COUNT": (file_count, 1000),
    "REPORT": (report, 50_000),
    "REPORT_BLOCKS": (report_blocks, None),
    "NOTEBOOK": (notebook_size, 5_000_000),
    "NOTEBOOK_CELLS": (notebook_cells, 200),
    "CODE_DEPTH": (code_depth, None),
    "TOML": (toml, 100_000),
    "DATA_DEPTH": (data_depth, None),
    "ENVIRONMENT": (environment_size, 1_000_000),
    "CONDA_YAML": (conda_yaml, 50_000),
    "PACKAGES": (packages, None),
    "VERSION_TEXT": (version_text, None),
    "COMBINATIONS": (combinations, None),
    "CELLS": (cells, None),
    "INDEX_PAGE": (index_page, 500_000),
}


def _read_under_caps(name, most, size, cpu_seconds, variables, folder, answers):
    object.__setattr__(getattr(limits, name), "most", most)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    started, refusal = time.process_time(), None
    try:
        READERS[name][0](size)
    except TorchbisectError as error:
        refusal = str(error)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    answers.put((refusal, f"{name} {size:,}: {time.process_time() - started:.1f} s, {peak} MB"))


def refusal_of(name, most, size, cpu_seconds):
    answers = _CONTEXT.SimpleQueue()
    arguments = name, most, size, cpu_seconds, dict(os.environ), Path.cwd(), answers
    process = _CONTEXT.Process(target=_read_under_caps, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0, "it ran out of memory or time, or raised"
    refusal, cost = answers.get()
    print(cost)  # noqa: T201
    return refusal


def test_each_limit_is_tried_here_and_stated_in_the_manual():
    declared = {name: each for name, each in vars(limits).items() if isinstance(each, limits.Limit)}
    assert declared.keys() == READERS.keys()
    manual = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text()
    assert [name for name, limit in declared.items() if str(limit) not in manual] == []


@pytest.mark.parametrize("name", READERS)
def test_an_input_is_read_at_its_limit_and_refused_just_past_it(name):
    declared, lowered = getattr(limits, name), READERS[name][1]
    limit = replace(declared, most=lowered) if lowered and not IS_LONG else declared
    cpu_seconds = math.ceil(CPU_SECONDS * limit.most / declared.most) + 1
    assert refusal_of(name, limit.most, limit.most, cpu_seconds) is None
    refusal = refusal_of(name, limit.most, limit.most + 1, CPU_SECONDS_TO_REFUSE)
    assert limit.refusal("") in (refusal or "")


def test_an_input_that_never_ends_is_refused():
    for command in ("matrix", "add"):
        assert "which is the limit" in cli(command, "/dev/zero", status=2).stderr


def test_a_matrix_with_too_many_cells_is_refused_before_anything_runs(index):
    for number in range(20):
        saved(f"r{number}.py", "import torch")
    axes = [f"--with={name}=={n}" for name in "abc" for n in range(10)]
    assert "over 100,000 cells" in cli("matrix", ".", "--torch=all", *axes, status=2).stderr
    assert index.downloads("torch") == 0


def test_of_a_huge_output_both_ends_are_kept(index):
    body = "print('first')\nfor _ in range(100): print('x' * 100_000)\nprint('last')"
    log = only(matrix(saved("r.py", body), torch="2.8")).log
    assert log.startswith("first")
    assert log.endswith("last\n")
    assert len(log) < 600_000
