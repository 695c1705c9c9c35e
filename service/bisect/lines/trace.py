"""What one run executed, as `probe/hook/torchbisect_trace.py` wrote it down."""

from bisect import bisect_left

Call = tuple[str, str]  # a file, and a function's name


class Trace:
    """The files, calls and lines of one run, each with the moment at which it first ran.

    A moment is the number of calls and lines that were recorded up to then.
    """

    def __init__(self, text: str) -> None:
        self.loaded: set[str] = set()
        self.calls: dict[Call, int] = {}
        self.lines: dict[str, dict[int, int]] = {}
        paths: dict[str, str] = {}
        self.length = 0
        for record in text.split("\n")[:-1]:
            moment = self.length = self.length + (record[:1] != "M")
            match record.split(" ", 2):
                case ["M", _, path]:
                    self.loaded.add(path)
                case ["F", number, path]:
                    paths[number] = path
                case ["C", number, name] if number in paths:
                    self.calls.setdefault((paths[number], name), moment)
                case ["L", number, line] if number in paths and line.isdigit():
                    self.lines.setdefault(paths[number], {}).setdefault(int(line), moment)
        self._sorted = {path: sorted(lines) for path, lines in self.lines.items()}

    def executed(self, path: str, span: range) -> list[int]:
        lines = self._sorted.get(path, [])
        return lines[bisect_left(lines, span.start) : bisect_left(lines, span.stop)]

    def moments(self, path: str, span: range) -> list[int]:
        return sorted(self.lines[path][line] for line in self.executed(path, span))
