"""The tools and the profile, translated for the official MCP SDK."""

import asyncio
import logging
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._chat import tools
from memory_plugins._memory.asynchronous import in_new_thread
from memory_plugins._memory.core import Core
from memory_plugins._types.errors import MemoryPluginsError

_log = logging.getLogger("memory_plugins")

_PROFILE = types.Resource(
    uri="memory://profile",
    name="profile",
    title="What is known about the user",
    description="The user's standing requests and main facts.",
    mime_type="text/plain",
)
_INSTRUCTIONS = (
    "This is your long-term memory of one user, shared with their other assistants. Call "
    "get_profile when a conversation starts, and search_memory when they refer to the past."
)
_SAVING = " Call save_memory when they tell you something that will matter later."


def serve(options: AdapterOptions) -> None:
    """Answer on standard input and output until the client goes."""
    server = build(options)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def build(options: AdapterOptions) -> Server[Any]:
    thread, read_only = options.thread(), options.read_only
    offered = {t.name: t for t in tools.offered(edit=True, read_only=read_only, profile=True)}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, offered.values())))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := offered.get(call.name)):
            return _refusal(f"There is no such tool. Choose from: {', '.join(offered)}.")
        try:
            result = await asyncio.to_thread(tool.run, thread, (), call.arguments or {})
        except (tools.ToolError, MemoryPluginsError) as error:
            return _refusal(str(error))
        if tool.effect == "destroys":
            in_new_thread(_erase, thread.view().core)
        # Some clients show a model only the structured result, so that holds the text too.
        return types.CallToolResult(
            content=[types.TextContent(text=result.text)], structured_content=result.model_dump()
        )

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_PROFILE])

    async def list_templates(*_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        _: object, read: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if read.uri != _PROFILE.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {_PROFILE.uri}.")
        try:
            text = (await asyncio.to_thread(tools.PROFILE.run, thread, (), {})).text
        except MemoryPluginsError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        contents = types.TextResourceContents(uri=read.uri, mime_type=_PROFILE.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    return Server(
        "memory-plugins",
        version=version("memory-plugins"),
        instructions=_INSTRUCTIONS + ("" if read_only else _SAVING),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )


def _described(tool: tools.Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.name.replace("_", " ").capitalize(),
        description=tool.description,
        input_schema=tool.arguments.model_json_schema(),
        output_schema=tools.Result.model_json_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect == "destroys",
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


def _refusal(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _erase(core: Core) -> None:
    """The tool has promised to delete for good, and the next maintenance may be hours away."""
    try:
        with core.users.using():
            core.repository.erase()
    except MemoryPluginsError as error:
        if not core.users.closed:
            _log.warning("Forgotten text stays in the folder's files for now. %s", error)
