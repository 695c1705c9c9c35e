"""What a report says must be installed, set and started. What is not understood is listed."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise

from packaging.requirements import Requirement

from torchbisect.engine.inputs.reports.blocks import Report, file_name_in
from torchbisect.engine.inputs.reports.messages import logged_in
from torchbisect.engine.inputs.reports.shell_lines import ShellLine, shell_lines
from torchbisect.runners.common.logins import mask_logins
from torchbisect.runners.common.masking import is_secret
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.repro.header import checked_requirement

_WORKAROUND = re.compile(
    r"(?i)work[- ]?around|downgrad|\b(fix(es|ed)?|(re)?solve[sd]?|avoids?|helps?|goes away)\b"
    r"|\b(works|passes)\b(?! on (py)?torch)"
)
_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".", "eval")
_PIP_FLAGS_WITH_A_VALUE = re.compile(
    r"-[rcife]|--(requirement|constraint|editable|(extra-)?index(-url)?|find-links|python"
    r"|upgrade-strategy|trusted-host|no-binary|only-binary|target|torch-backend)"
)
_WITH_TORCH = re.compile(r"torch|torchvision|torchaudio|(pytorch-)?triton|nvidia-.*|pip|uv|wheel")
_OF_THE_MACHINE = re.compile(r"TORCHBISECT_.*|LD_.*|.*(PATH|_DIR|HOME|_VISIBLE_DEVICES)")
_ONLY_LOOKS = ("cd", "ls", "cat", "echo", "set", "nvidia-smi", "which", "pwd", "time", "mkdir")
_LAUNCHERS = (["torchrun"], ["python", "-m", "torch.distributed.run"])
_ONE_MACHINE = re.compile(r"--(nnodes|node.rank|master.(addr|port)|rdzv.\w+|standalone)(=.*)?")
_MOST_SHOWN = 200  # characters of a line that was skipped


@dataclass
class Recipe:
    requirements: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    commands: list[list[str]] = field(default_factory=list)  # those that start Python or a package
    data: dict[str, str] = field(default_factory=dict)  # the report's files that are not Python
    clone: str | None = None  # a URL
    commit: str | None = None
    extras: list[str] | None = None  # of the clone, where the report installs it
    skipped: list[str] = field(default_factory=list)  # each with the reason

    def skip(self, text: str, why: str) -> None:
        self.skipped.append(f"`{printable(mask_logins(text)[:_MOST_SHOWN])}`, since {why}")


def read_recipe(report: Report) -> Recipe:
    recipe = Recipe()
    for fence in report.fences:
        if fence.name and not fence.name.endswith(".py"):
            recipe.data[fence.name] = re.sub(r"\A%%writefile .*\n", "", fence.text)
    for line in shell_lines(report):
        _read_line(line, recipe)
    artifact = next((each.name for each in logged_in(report.without_code) if each.name), None)
    if artifact and not any("_LOGS" in b.code or "set_logs" in b.code for b in report.blocks):
        recipe.variables.setdefault("TORCH_LOGS", artifact)
    return recipe


def _read_line(line: ShellLine, recipe: Recipe) -> None:
    commands = line.commands
    if line.body:
        name = file_name_in(line.text)
        if name and not name.endswith(".py"):
            recipe.data[name] = line.body
    elif commands is None:
        recipe.skip(line.text, "its quotes are not closed")
    elif _WORKAROUND.search(line.lead) and "reproduc" not in line.lead.lower():
        recipe.skip(line.text, "the report gives it as a cure")
    else:
        for words in commands:
            if why := _read_command(words, recipe):
                recipe.skip(shlex.join(words) if len(commands) > 1 else line.text, why)


def _read_command(words: list[str], recipe: Recipe) -> str | None:
    """Return why the command was not taken."""
    if "sudo" in words[:1]:
        return "nothing is run as root"
    if "|" in words and set(words[words.index("|") :]) & {*_SHELLS, "sudo", "python", "python3"}:
        return "it is a pipe into a shell"
    ends = (place for place, word in enumerate(words) if re.match(r"\d?>|[|&]", word))
    words = words[: next(ends, len(words))]
    words = words[1:] if words[:1] in (["export"], ["env"]) else words
    while words and (assigned := re.fullmatch(r"(?s)([A-Za-z_][A-Za-z\d_]*)=(.*)", words[0])):
        is_private = _OF_THE_MACHINE.fullmatch(assigned[1]) or is_secret(*assigned.groups())
        if is_private or re.search(r"[$`\0]|^[/~]|://", assigned[2]):
            recipe.skip(words[0].partition("=")[0], "its value belongs to the reporter's machine")
        elif not recipe.commands:  # a later command is a variation
            recipe.variables[assigned[1]] = assigned[2]
        words = words[1:]
    return _read_program(_with_plain_python(words), recipe) if words else None


def _with_plain_python(words: list[str]) -> list[str]:
    words = words[2:] if words[:2] == ["uv", "run"] and len(words) > 2 else words
    if re.fullmatch(r"(.*/)?python[\d.]*", words[0]):
        return ["python", *words[1:]]
    return ["python", *words] if words[0].endswith(".py") else words


def _read_program(words: list[str], recipe: Recipe) -> str | None:
    match words:
        case (
            ["pip" | "pip3", "install", *rest]
            | ["uv", "pip", "install", *rest]
            | ["uv", "add", *rest]
            | ["python", "-m", "pip", "install", *rest]
        ):
            _read_install(rest, recipe)
        case ["git", *rest]:
            return _read_git(rest, recipe)
        case ["python", "-m", "venv" | "pip" | "torch.utils.collect_env", *_]:
            pass
        case ["python" | "torchrun" | "pytest", _, *_] | ["accelerate", "launch", *_]:
            return _read_start(words, recipe)
        case [program, *_] if _is_of_a_package(program, recipe):
            return _read_start(words, recipe)
        case [program, *_] if program not in _ONLY_LOOKS:
            return "only pip, git clone, Python and the commands of its packages are understood"
    return None


def _is_of_a_package(program: str, recipe: Recipe) -> bool:
    names = (Requirement(text).name.partition("-")[0] for text in recipe.requirements)
    return bool(re.fullmatch(r"[\w-]+", program)) and program.startswith(tuple(names))


def _read_start(words: list[str], recipe: Recipe) -> str | None:
    if any(re.search(r"\$[\w{(]|\{env:|\0|://[^/]*@", word) for word in words):
        return "it needs a value that only the reporter has"
    if launcher := next((each for each in _LAUNCHERS if words[: len(each)] == each), None):
        words = ["torchrun", *_on_one_machine(words[len(launcher) :])]
    recipe.commands.append(words)
    return None


def _on_one_machine(arguments: list[str]) -> list[str]:
    """Drop the launcher's flags that name other machines and ports."""
    kept, words = list[str](), iter(arguments)
    for word in words:
        if word.endswith(".py"):
            return [*kept, word, *words]
        if not _ONE_MACHINE.fullmatch(word):
            kept.append(re.sub(r"^(--nproc.per.node=)?(gpu|auto)$", r"\g<1>2", word))
        elif "=" not in word and word != "--standalone":
            next(words, None)
    return kept


def _read_install(arguments: list[str], recipe: Recipe) -> None:
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=") if word.startswith("--") else (word, "", "")
        if _PIP_FLAGS_WITH_A_VALUE.fullmatch(flag):
            value = value or next(words, "")
            if flag in ("-e", "--editable"):
                _read_requirement(value, recipe)
            elif "://" in value or (flag in ("-r", "--requirement") and not recipe.clone):
                recipe.skip(f"{flag} {value}", "only named packages of the index are installed")
        elif not word.startswith("-"):
            _read_requirement(word, recipe)


def _read_requirement(text: str, recipe: Recipe) -> None:
    if recipe.clone and (own := re.fullmatch(r"\./?(?:\[([\w,-]*)])?", text)):
        recipe.extras = list(filter(None, (own[1] or "").split(",")))
        return
    try:
        requirement = Requirement(checked_requirement(text))
    except ValueError:
        requirement = None
    if requirement is None or requirement.url or text.endswith((".whl", ".gz", ".txt")):
        recipe.skip(text, "only named packages of the index are installed")
        return
    is_new = all(Requirement(each).name != requirement.name for each in recipe.requirements)
    if is_new and not _WITH_TORCH.fullmatch(requirement.name):
        recipe.requirements.append(str(requirement))


def _read_git(arguments: list[str], recipe: Recipe) -> str | None:
    names = [word for word in arguments[1:] if not word.startswith("-")]
    if arguments[:1] == ["clone"] and not recipe.clone:
        recipe.clone = next((word for word in names if re.search(r"://|@", word)), None)
        for flag, value in pairwise(arguments):
            if flag in ("-b", "--branch"):
                recipe.commit = value
        return None if recipe.clone else "it names no repository"
    if arguments[:1] in (["checkout"], ["switch"], ["reset"]) and recipe.clone and names:
        recipe.commit = names[-1]
        return None
    return "only one clone and its commit are understood"
