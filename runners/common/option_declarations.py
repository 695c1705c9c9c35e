"""How an option is declared. Flags, REST fields and form fields are all derived from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Option:
    """Put it in the `Annotated` type of a field of `RunOptions` or `Request`."""

    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    check: Callable[[Any], Any] | None = None  # returns the value to use, or raises ValueError
    from_flag: Callable[[Any], Any] | None = None  # converts what the command line gives
    remote: bool = False  # whether REST and the forms take it; otherwise the operator chooses
    remote_type: Any = None  # for REST, where the field's own type allows too much
    example: str = ""  # for the documentation of the API
    label: str = ""  # in a form; the default is made from the name


@dataclass(frozen=True, eq=False)
class Declared:
    """A field with its `Option`."""

    name: str
    kind: type  # bool, int, float or str, or list for an option that can be repeated
    default: Any
    option: Option

    @property
    def key(self) -> str:
        """The option's name in JSON and in forms."""
        return self.name.rstrip("_")

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    @property
    def label(self) -> str:
        return self.option.label or self.key.replace("_", " ").capitalize()

    def checked(self, value: Any) -> Any:
        """Return the value to use. The text of a ValueError continues a sentence about the flag."""
        choices = self.option.choices
        if value is None or (value == "" and self.default is None and choices):
            return None
        if choices and self.kind is str and value not in choices:
            raise ValueError(f"takes {', '.join(choices)}, and not {value!r}")
        return self.option.check(value) if self.option.check else value


def declared(options: type) -> list[Declared]:
    """The options of a dataclass or a pydantic model, in their order."""
    return [
        Declared(name, _kind(hint), _default(options, name), option)
        for name, hint in get_type_hints(options, include_extras=True).items()
        for option in getattr(hint, "__metadata__", ())
        if isinstance(option, Option)
    ]


def given(options: object) -> dict[Declared, Any]:
    """The options that differ from their defaults."""
    values = ((each, getattr(options, each.name)) for each in declared(type(options)))
    return {each: value for each, value in values if value != each.default}


def _default(options: Any, name: str) -> Any:
    if not is_dataclass(options):
        return options.model_fields[name].default
    (found,) = (each for each in fields(options) if each.name == name)
    return found.default if found.default_factory is MISSING else found.default_factory()


def _kind(hint: Any) -> type:
    origin = get_origin(hint)
    if origin in (Annotated, Union, UnionType):
        return _kind(next(each for each in get_args(hint) if each is not NoneType))
    if origin in (tuple, Sequence, Mapping):
        return list
    kind: type = str if origin is Literal else hint
    return kind
