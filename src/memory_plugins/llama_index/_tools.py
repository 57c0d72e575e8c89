"""Memory as tools."""

from inspect import signature
from typing import Any

from llama_index.core.tools import FunctionTool

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat import tools
from memory_plugins._chat.options import (
    ToolOptions,
)
from memory_plugins._chat.thread import Thread


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str,
    session_id: str | None = None,
    edit: bool = False,
    **options: Any,
) -> list[FunctionTool]:
    """Return `search_memory` and `save_memory`, which reach only this user's memory.

    `edit=True` adds `update_memory` and `forget_memory`, and `read_only=True` leaves only the
    search. The other arguments are those of `LongTermMemoryBlock`.
    """
    checked = AdapterOptions.checked(store, user_id, session_id, options, among=ToolOptions)
    offered = tools.offered(edit=edit, read_only=checked.read_only)
    return [_translated(tool, checked.thread()) for tool in offered]


def _translated(tool: tools.Tool, thread: Thread) -> FunctionTool:
    def run(*positional: object, **named: object) -> str:
        try:
            return tool.run(thread, positional, named).text
        except tools.ToolError as error:
            return str(error)

    # A CodeAct agent shows the model the function itself.
    run.__name__, run.__doc__ = tool.name, tool.description
    vars(run)["__signature__"] = signature(tool.arguments).replace(return_annotation=str)
    return FunctionTool.from_defaults(run, description=tool.description, fn_schema=tool.arguments)
