"""Request bodies made from the declared options. Only those marked `remote` are accepted."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, Field, create_model

from torchbisect.engine.bisect.request import Request, make_request
from torchbisect.runners.common.option_declarations import Declared, declared
from torchbisect.runners.options import RunOptions
from torchbisect.service.api.common import Body, Text

_MOST_ITEMS = 20


def remote_options(options: type) -> list[Declared]:
    return [each for each in declared(options) if each.option.remote]


def _remote_type(each: Declared) -> Any:
    """A value that is left out or null takes its default."""
    if each.option.remote_type:
        return each.option.remote_type
    if each.kind is bool:
        return bool
    if each.kind is list:
        return Annotated[list[Text], Field(max_length=_MOST_ITEMS)]
    choices: Any = each.option.choices and Literal[tuple(each.option.choices)]
    return (choices or (Text if each.kind is str else each.kind)) | None


def _validate(each: Declared, value: Any) -> Any:
    each.checked(value)
    return value


def _body_of(*classes: type) -> Any:
    fields: dict[str, Any] = {}
    for each in (each for options in classes for each in remote_options(options)):
        kind = _remote_type(each)
        default = None if type(None) in get_args(kind) else each.default
        about: Any = Field(
            [] if default == () else default,
            alias=each.key,
            description=each.option.help,
            examples=[each.option.example] if each.option.example else None,
        )
        fields[each.name] = Annotated[kind, AfterValidator(partial(_validate, each))], about
    return create_model("Options", __base__=Body, **fields)


if TYPE_CHECKING:
    RunBody = Body
    SearchBody = Body
else:
    RunBody, SearchBody = _body_of(RunOptions), _body_of(RunOptions, Request)


def run_options_of(body: BaseModel) -> RunOptions:
    return RunOptions(**_given(body, RunOptions))


def request_of(body: BaseModel) -> Request:
    return make_request(**_given(body, Request))


def _given(body: BaseModel, options: type) -> dict[str, Any]:
    names = {each.name for each in remote_options(options)}
    return body.model_dump(mode="json", include=names, exclude_none=True)
