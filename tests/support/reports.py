"""The corpus's repros, written up as their reporters might have."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

CORPUS = Path(__file__).parents[2] / "repros"
TRACEBACK = """\
Traceback (most recent call last):
  File "/home/user/bug.py", line 21, in <module>
    result = run(x)
             ^^^^^^
  File "/opt/env/lib/python3.11/site-packages/torch/_dynamo/eval_frame.py", line 736, in wrapper
    return fn(*args, **kwargs)
RuntimeError: it went wrong (see above)

from user code:
   File "/home/user/bug.py", line 9, in run
    y = x.abs()

Set TORCHDYNAMO_VERBOSE=1 for the internal stack trace.
"""
ENVIRONMENT = """\
Collecting environment information...
PyTorch version: 2.8.0+cu128
Is debug build: False
OS: Ubuntu 22.04.4 LTS (x86_64)
Python version: 3.11.9 (main, Apr 19 2024, 16:48:06) [GCC 11.2.0] (64-bit runtime)
CPU(s):                             16
Vulnerability Spectre v2:           Mitigation; IBPB conditional

Versions of relevant libraries:
[pip3] torch==2.8.0+cu128
[pip3] triton==3.4.0
"""
FENCED = """\
### Describe the bug

Since I upgraded, `torch.compile(f)` breaks for me. To set up:

```bash
pip install torch {pins}
python bug.py
```

```python
{code}
```

### Error logs

```
{traceback}```

<details><summary>Versions</summary>
```
{environment}```
</details>
"""
PLAIN = """\
Hi all, with the latest torch this stopped working (it was fine last month).
Here is what I run:
{code}
and this is what I get when I call it.
$ python bug.py
{traceback}
Any idea? My setup is below.

{environment}{listed}
"""
STYLES = {
    "pina_label_tensor_backward": (FENCED, ""),
    "subclass_constructor": (PLAIN, ""),
    "pytensor_inc_subtensor": (FENCED.replace("```python", "```"), " "),
    "tensordict_batch_size_device": (PLAIN, "    "),
    "torch_scatter_min": (FENCED, ""),
}


def code_of(name):
    """With no header, and with CUDA in place of the chosen device."""
    code = (CORPUS / f"{name}.py").read_text().partition("# ///\n")[2]
    code = re.sub(r'(?s)\A""".*?"""\n', "", code.lstrip())
    code = re.sub(r"os\.environ\S*\W+TORCHBISECT_DEVICE[^)\]]*[)\]]", '"cuda"', code)
    return (code if "os." in code else code.replace("import os\n", "")).strip()


def pins_of(name):
    return re.findall(r'"([\w-]+==[\d.]+)"', (CORPUS / f"{name}.py").read_text())


def write_up(name):
    style, indent = STYLES[name]
    return style.format(
        code=textwrap.indent(code_of(name), indent),
        traceback=TRACEBACK,
        environment=ENVIRONMENT,
        pins=" ".join(pins_of(name)),
        listed="\n".join(f"[pip3] {pin}" for pin in pins_of(name)),
    )


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```\n"


def run_draft(draft, folder, **variables):
    """Run a drafted script in a folder, which may hold a stand-in for torch."""
    (script := folder / "drafted.py").write_text(draft.source)
    command = [sys.executable, script]
    return subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
