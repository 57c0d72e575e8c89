"""Memory as tools."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from memory_plugins._api.options import OnError, Options
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat import tools
from memory_plugins.langchain._run import conversation_of

# LangChain does not see an optional `ToolRuntime | None` as an argument to inject.
_NOT_IN_A_GRAPH: Any = None


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str | None = None,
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
) -> list[BaseTool]:
    """Return `search_memory` and `save_memory`. The model cannot choose whose memory they reach.

    `edit=True` adds `update_memory` and `forget_memory`, and `read_only=True` leaves only the
    search. The other arguments are those of `LongTermMemoryMiddleware`, and the user is found in
    the same way.
    """
    options = Options(
        *(store, user_id, session_id, tags, min_importance, top_k, max_tokens, on_error),
        shared=shared,
        timezone=timezone,
        read_only=read_only,
    )
    return [_translated(tool, options) for tool in tools.offered(edit=edit, read_only=read_only)]


def _translated(tool: tools.Tool, options: Options) -> BaseTool:
    def run(
        *positional: object,
        config: RunnableConfig,
        runtime: ToolRuntime[Any, Any] = _NOT_IN_A_GRAPH,
        **named: object,
    ) -> str:
        # Outside a graph nothing is injected, and a `runtime` could only be the model's.
        if isinstance(runtime, ToolRuntime):
            context, state = runtime.context, runtime.state
            access = conversation_of(options, config=config, context=context, state=state)
        else:
            access = conversation_of(options, config=config)
        try:
            return tool.run(access, positional, named)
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
