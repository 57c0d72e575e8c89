"""Memory as tools."""

from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat import tools
from memory_plugins._chat.options import (
    ToolOptions,
)
from memory_plugins.langchain._run import options_of_run

# LangChain does not see an optional `ToolRuntime | None` as an argument to inject.
_NOT_IN_A_GRAPH: Any = None


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    edit: bool = False,
    **options: Any,
) -> list[BaseTool]:
    """Return `search_memory` and `save_memory`. The model cannot choose whose memory they reach.

    `edit=True` adds `update_memory` and `forget_memory`, and `read_only=True` leaves only the
    search. The other arguments are those of `LongTermMemoryMiddleware`, and the user is found in
    the same way.
    """
    checked = AdapterOptions.checked(store, user_id, session_id, options, among=ToolOptions)
    offered = tools.offered(edit=edit, read_only=checked.read_only)
    return [_translated(tool, checked) for tool in offered]


def _translated(tool: tools.Tool, options: AdapterOptions) -> BaseTool:
    def run(
        *positional: object,
        config: RunnableConfig,
        runtime: ToolRuntime[Any, Any] = _NOT_IN_A_GRAPH,
        **named: object,
    ) -> str:
        # Outside a graph nothing is injected, and a `runtime` could only be the model's.
        if isinstance(runtime, ToolRuntime):
            context, state = runtime.context, runtime.state
            of_run = options_of_run(options, config=config, context=context, state=state)
        else:
            of_run = options_of_run(options, config=config)
        try:
            return tool.run(of_run.thread(), positional, named).text
        except tools.ToolError as error:
            raise ToolException(str(error)) from None

    return StructuredTool.from_function(
        run,
        name=tool.name,
        description=tool.description,
        args_schema=tool.arguments,
        handle_tool_error=True,
        handle_validation_error=tool.explain,
    )
