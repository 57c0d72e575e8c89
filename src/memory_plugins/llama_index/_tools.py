"""Memory as tools."""

from collections.abc import Sequence
from datetime import tzinfo
from inspect import signature

from llama_index.core.tools import FunctionTool

from memory_plugins._api.access import Access
from memory_plugins._api.options import OnError, Options
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat import tools


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str,
    session_id: str | None = None,
    tags: Sequence[str] | None = None,
    min_importance: float | None = None,
    top_k: int | None = None,
    max_tokens: int = 1000,
    on_error: OnError = "raise",
    shared: Sequence[str] | None = None,
    timezone: str | tzinfo | None = None,
    read_only: bool = False,
    edit: bool = False,
) -> list[FunctionTool]:
    """Return `search_memory` and `save_memory`, which reach only this user's memory.

    `edit=True` adds `update_memory` and `forget_memory`, and `read_only=True` leaves only the
    search. The other arguments are those of `LongTermMemoryBlock`.
    """
    options = Options(
        *(store, user_id, session_id, tags, min_importance, top_k, max_tokens, on_error),
        shared=shared,
        timezone=timezone,
        read_only=read_only,
    )
    access = Access(options)
    return [_translated(tool, access) for tool in tools.offered(edit=edit, read_only=read_only)]


def _translated(tool: tools.Tool, access: Access) -> FunctionTool:
    def run(*positional: object, **named: object) -> str:
        try:
            return tool.run(access, positional, named)
        except tools.ToolError as error:
            return str(error)

    # A CodeAct agent shows the model the function itself.
    run.__name__, run.__doc__ = tool.name, tool.description
    vars(run)["__signature__"] = signature(tool.arguments).replace(return_annotation=str)
    return FunctionTool.from_defaults(run, description=tool.description, fn_schema=tool.arguments)
