"""The parts of two tiny builds for the lines rung."""

import textwrap

REPRO = "import torch\nfrom torch.ops import scale\nassert scale(2) == 4, 'wrong'"
NOISE = "\n".join(f"def step_{n}(x):\n    return x + %(zero)s\n" for n in range(20))
STEPS = "".join(f"    x = step_{n}(x)\n" for n in range(20))


def ops(body, zero="0", above=""):
    """A module in which twenty harmless changes run before `body`."""
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f"{above}\n{NOISE % {'zero': zero}}\ndef scale(x):\n{STEPS}{body}\n"


def guilty(change):
    return [(lines.file, lines.function) for lines in change.lines if not lines.needed]
