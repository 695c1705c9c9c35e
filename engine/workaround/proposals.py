"""A possible workaround, and the code that limits it to the versions where it works."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from torchbisect.engine.syntax.source import with_lines_on_top
from torchbisect.engine.workaround.answer import Kind
from torchbisect.runners.builds.build import Build


@dataclass(frozen=True)
class Proposal:
    kind: Kind
    summary: str
    statements: str = ""  # to run before the repro
    comment: str = ""
    edited: str = ""  # the repro, if the workaround changes its text

    def code(self, build: Build, versions: Sequence[str]) -> str:
        """The code defines one name, and does nothing on other versions of the build's package."""
        if build.package == "torch":
            start, version = "import torch", "torch.__version__"
        else:
            name = build.wheel.distribution if build.wheel else build.package
            start, version = "import importlib.metadata", f'importlib.metadata.version("{name}")'
        listed = ", ".join(f'"{each.partition("+")[0]}"' for each in versions)
        guard = f'{start}\n\nif {version}.partition("+")[0] not in [{listed}]:\n    return\n'
        function = "_work_around_" + build.package.replace("-", "_")
        comment = textwrap.fill(f"{self.summary} {self.comment}".strip(), 98)
        body = textwrap.indent(f"{guard}{self.statements}", "    ")
        return f"{textwrap.indent(comment, '# ')}\ndef {function}():\n{body}\n\n\n{function}()\n"

    def applied(self, source: str, build: Build, versions: Sequence[str]) -> str:
        return self.edited or with_lines_on_top(source, ["", self.code(build, versions)])
