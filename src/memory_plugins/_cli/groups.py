"""Lets commands share a group of options, which Typer can take only one by one."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and give the command the dataclass."""
    groups: dict[str, Any] = {}
    flat: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            flat += signature(group).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        filled = {
            name: group(**{field: given.pop(field) for field in signature(group).parameters})
            for name, group in groups.items()
        }
        command(**given, **filled)

    by_keyword = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in flat]
    vars(run)["__signature__"] = signature(command).replace(parameters=by_keyword)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
