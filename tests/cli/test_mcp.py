"""The official client drives the installed command."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest
from langchain.agents import create_agent
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memory_plugins.langchain import LongTermMemoryMiddleware
from tests.adapters.scripted import LangChainModel, Script
from tests.support.waiting import eventually


def launched(folder, *flags, **options):
    command = shutil.which("memory-plugins", path=Path(sys.executable).parent)
    arguments = ["mcp", "--store", str(folder), "--user", "jane", *flags]
    server = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
    return Client(server, **options)


async def text(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    return result.content[0].text


async def test_two_servers_and_an_application_share_a_folder(folder, open_store, local_embedder):
    # The second client speaks the protocol as most desktop clients still do, with a handshake.
    async with launched(folder, "--redact", mode="legacy") as second, launched(folder) as first:
        store, script = open_store(embedder=local_embedder, clock=None), Script()
        agent = create_agent(
            LangChainModel(script=script),
            middleware=[LongTermMemoryMiddleware(store, user_id="jane")],
        )
        await text(first, "save_memory", fact="Jane is allergic to sesame.")
        await text(second, "save_memory", fact="Jane pays with 4111 1111 1111 1111.")
        await agent.ainvoke({"messages": ["My sister Ines is getting married in Porto."]})
        store.user("bob").remember("Bob's sister is getting married in Oslo.")
        for found in (
            script.prompt,
            await text(first, "search_memory", query="Where is my sister's wedding?"),
            await text(second, "search_memory", query="Where is my sister's wedding?"),
        ):
            assert all(saved in found for saved in ("sesame", "pays with [CARD]", "Porto"))
            assert "Oslo" not in found
    # The server that held the folder has gone, and the application goes on.
    assert store.user("jane").recall("allergy")[0].passage == "Jane is allergic to sesame."


async def test_the_server_describes_its_tools_and_gives_the_profile(folder):
    async with launched(folder) as client:
        tools = (await client.list_tools()).tools
        assert {
            tool.name: (
                list(tool.input_schema["properties"]),
                tool.annotations.read_only_hint,
                tool.annotations.destructive_hint,
            )
            for tool in tools
        } == {
            "search_memory": (["query"], True, False),
            "get_profile": ([], True, False),
            "save_memory": (["fact"], False, False),
            "update_memory": (["id", "fact"], False, True),
            "forget_memory": (["ids"], False, True),
        }
        assert "Nothing is known" in await text(client, "get_profile")
        await text(client, "save_memory", fact="Jane keeps bees 🐝.")
        [resource] = (await client.list_resources()).resources
        [contents] = (await client.read_resource(resource.uri)).contents
        assert "Jane keeps bees 🐝." in contents.text
        assert "Jane keeps bees 🐝." in await text(client, "get_profile")
        with pytest.raises(MCPError, match="memory://profile"):
            await client.read_resource("memory://profile/bob")
        assert (await client.list_resource_templates()).resource_templates == []
        assert all(tool.output_schema["required"] == ["text", "ids"] for tool in tools)


def on_disk(folder, word):
    try:
        return any(word in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    except FileNotFoundError:  # The folder is being rewritten.
        return True


@pytest.fixture
def over_http(folder):
    command = ["mcp", "--store", folder, "--user", "jane", "--http", "--port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "memory_plugins", *command], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            token, url = (server.stdout.readline().split()[1] for _ in range(2))
            yield url, {"Authorization": f"Bearer {token}"}
        finally:
            server.terminate()


async def test_over_http_only_the_token_gets_in_and_forgotten_text_leaves_the_disk(
    folder, over_http
):
    url, token = over_http
    assert url.startswith("http://127.0.0.1:")
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    async with httpx2.AsyncClient(timeout=60) as http:
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer not-the-right-token"}, 401),
            (token | {"Origin": "https://example.com"}, 403),
        ]:
            assert (await http.post(url, json=ping, headers=headers)).status_code == status
        http.headers.update(token)
        async with Client(streamable_http_client(url, http_client=http)) as client:
            ids = []
            for fact in "Jane keeps axolotls.", "Jane feeds her axolotls worms.":
                saved = await client.call_tool("save_memory", {"fact": fact})
                ids += saved.structured_content["ids"]
            found = await client.call_tool("search_memory", {"query": "axolotls"})
            assert found.structured_content["text"] == found.content[0].text
            assert sorted(found.structured_content["ids"]) == sorted(ids)
            assert on_disk(folder, b"axolotls")
            assert await text(client, "forget_memory", ids=json.dumps(ids)) == "Forgot 2 memories."
            eventually(lambda: not on_disk(folder, b"axolotls"))
            assert "Nothing is known" in await text(client, "get_profile")


async def test_a_read_only_server_reads_shared_memory_and_writes_nothing(
    folder, open_store, local_embedder
):
    store = open_store(embedder=local_embedder)
    store.shared("team").remember("Deploys are frozen on Fridays.")
    async with launched(folder, "--read-only", "--shared", "team") as client:
        assert "frozen on Fridays" in await text(client, "search_memory", query="When to deploy?")
        refused = await client.call_tool("save_memory", {"fact": "Jane rows."})
    assert refused.is_error
    assert refused.content[0].text.endswith("Choose from: search_memory, get_profile.")
    assert store.users() == []


async def test_the_server_does_the_learning_that_is_overdue(folder, open_store, local_embedder):
    jane = open_store(embedder=local_embedder).user("jane")
    jane.add_turn(
        "user", "Halden Freight fired me on March 4.", at=datetime(2025, 3, 5, tzinfo=UTC)
    )
    async with launched(folder):
        eventually(lambda: jane.records(kinds=["summary"]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--user"),
        (["--user", " "], "empty"),
        (["--user", "j", "--timezone", "Oz"], "Oz"),
        (["--user", "j", "--port", "0"], "need --http"),
        (["--user", "j", "--http", "--token", "short"], "at least 16"),
    ],
)
def test_a_bad_launch_says_why_and_keeps_standard_output_clear(run, flags, cause):
    result = run("mcp", *flags)
    assert (result.status > 0, result.out) == (True, "")
    assert cause in result.err
