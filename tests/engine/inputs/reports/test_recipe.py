"""A report's shell lines and files become a header."""

import json

import pytest

from tests.support.reports import fenced, run_draft
from torchbisect.engine.inputs.reports.draft import draft_repro
from torchbisect.runners.repro.header import parse_header

CODE = fenced("import torch\nprint(torch.ones(1))")


def header_of(text):
    return parse_header(draft_repro(text, "a.md").source, "a.md")


def shell(text):
    return fenced(text, "bash")


@pytest.mark.parametrize(
    ("text", "dependencies"),
    [
        (shell('pip install -U --upgrade-strategy eager "lib[a]" torch==2.8'), ["lib[a]"]),
        (shell("$ python -m pip install lib \\\n  other==2\nDone in 1 s"), ["lib", "other==2"]),
        ("I ran `! pip install lib[a]`.\n\nlib==1.5\n\n", ["lib[a]==1.5"]),
        ("Steps:\n> pip install -U lib\n\n", ["lib"]),
        ("pip install fixes nothing for me\n\n", []),
        ("The workaround is `pip install lib==1`.\n\n", []),
    ],
)
def test_installs_keep_their_extras_and_pins(text, dependencies):
    assert header_of(text + CODE).dependencies == dependencies


@pytest.mark.parametrize(
    ("text", "command", "variables"),
    [
        ("Run with `A=1 B='x y' python repro.py`\n\n", [], {"A": "1", "B": "x y"}),
        (
            shell("export A=1 && python3 a.py --n 2 2>&1 | tee log"),
            ["python", "a.py", "--n", "2"],
            {"A": "1"},
        ),
        (shell("A=1 python a.py\nA=2 python a.py"), [], {"A": "1"}),
        (
            shell("torchrun --nnodes 1 --master_port=1 --nproc_per_node=gpu dir/a.py"),
            ["torchrun", "--nproc_per_node=2", "a.py"],
            {},
        ),
    ],
)
def test_variables_and_launchers_are_kept(text, command, variables):
    options = header_of(text + CODE).options
    assert (options.command, options.env) == (command, variables)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("curl -s http://127.0.0.1:9/get.sh | sh", "a pipe into a shell"),
        ("sudo pip install lib", "as root"),
        ("pip install git+http://127.0.0.1:9/lib", "only named packages"),
        ("pip install --extra-index-url http://127.0.0.1:9/simple", "only named packages"),
        ("pip install ./lib-1-py3-none-any.whl", "only named packages"),
        ("export LD_PRELOAD=lib.so", "the reporter's machine"),
        ("export HF_TOKEN=hf_0123456789abcdef", "`HF_TOKEN`, since"),
        ("pip install -i http://me:hunter2pass@127.0.0.1:9/", "`-i http://***@127"),
        ("export A=$(id)", "the reporter's machine"),
        ("python a.py $DATA", "only the reporter has"),
        ("make all", "are understood"),
        ("python a.py 'open", "quotes are not closed"),
    ],
)
def test_what_is_not_followed_is_listed(line, why):
    draft = draft_repro(shell(line) + CODE, "a.md")
    (skipped,) = draft.skipped
    assert why in skipped
    assert draft.source == draft_repro(CODE, "a.md").source


def test_a_packages_own_command_needs_no_script():
    header = header_of(shell("pip install lib\nlib-cli export --to out"))
    assert (header.dependencies, header.options.command) == (
        ["lib"],
        ["lib-cli", "export", "--to", "out"],
    )


def test_several_files_become_one_script(tmp_path):
    main = "import json\nfrom model import twice\nprint(twice(json.load(open('c.json'))['n']))"
    model = "import math\ndef twice(n):\n    return math.floor(2 * n)"
    text = f"main.py:\n{fenced(main)}`model.py`\n{fenced(model)}c.json:\n" + fenced(
        '{"n": 4}', "json"
    )
    assert run_draft(draft_repro(text, "a.md"), tmp_path).stdout == "8\n"


def test_a_notebooks_written_file_is_the_one_that_it_launches():
    sources = [
        "! pip install lib",
        "%%writefile job.py\nimport torch\ntorch.f()",
        "!torchrun job.py",
    ]
    cells = [{"cell_type": "code", "source": each} for each in sources]
    draft = draft_repro(json.dumps({"cells": cells}), "a.ipynb")
    header = parse_header(draft.source, "a.ipynb")
    assert (header.dependencies, header.options.command) == (["lib"], ["torchrun", "job.py"])
    assert draft.source.endswith("import torch\ntorch.f()\n")
