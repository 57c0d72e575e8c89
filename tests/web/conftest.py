import json
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from uuid import uuid4

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from memory_plugins import MemoryStore, OpenAIChat, UserMemory
from memory_plugins.testing import HashEmbedder
from memory_plugins.web._server import Access, create_server, listen
from tests.support.openai_server import OpenAIServer
from tests.web.support import ANN, SlowModel, support_agent


class Caller(httpx.Client):
    def ok(self, method, path, body=None, **query):
        response = self.request(method, path, json=body, params={**self.params, **query})
        assert response.status_code == 200, response.text
        return response.json()

    def say(self, content, session_id="s1", **fields):
        """Send a chat message, and return the events of its stream."""
        response = self.post("chat", json={"content": content, "session_id": session_id, **fields})
        assert response.status_code == 200, response.text
        return [json.loads(line) for line in response.content.splitlines()]

    def listed(self, kind, **query):
        records = (item["record"] for item in self.ok("GET", "memory", **query)["records"])
        return [record for record in records if record["kind"] == kind]

    def contents(self, kind, **query):
        return [record["content"] for record in self.listed(kind, **query)]


@dataclass
class Served:
    store: MemoryStore
    port: int
    stack: ExitStack
    prefix: str = ""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/{self.prefix}"

    def caller(self, visitor=ANN, **options):
        headers = {"X-Visitor-Id": visitor} if visitor else {}
        options = {"timeout": 60, "trust_env": False, "verify": False, **options}
        return self.stack.enter_context(
            Caller(base_url=f"{self.url}api/v1/", headers=headers, **options)
        )

    def stop(self):
        self.stack.close()


@dataclass
class Visitor:
    memory: UserMemory
    client: Caller
    open: Callable


@contextmanager
def running(server, listener):
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def llm_server():
    with OpenAIServer(support_agent()) as server:
        yield server


@pytest.fixture
def serve(open_store, llm_server):
    """Start real servers on loopback. Keywords that are not listed go to `Access`."""
    with ExitStack() as servers:

        def serve(*, model=True, background=False, port=0, shared=(), embedder=None, **access):
            stack = servers.enter_context(ExitStack())
            llm = model or None
            if model is True:
                llm = OpenAIChat("scripted-model", base_url=llm_server.url)
            options = {"background": background, "embedder": embedder or HashEmbedder()}
            store = stack.enter_context(open_store(llm=llm, **options))
            listener = stack.enter_context(listen("127.0.0.1", port))
            served = Served(store, listener.getsockname()[1], stack)
            stack.enter_context(
                running(create_server(store, llm, Access(**access), shared), listener)
            )
            return served

        yield serve


@pytest.fixture
def host():
    """Serve an application of the test's own, which has mounted ours under `prefix`."""
    with ExitStack() as stack:

        def host(app, store, prefix="account/memory/"):
            listener = stack.enter_context(listen("127.0.0.1", 0))
            server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
            stack.enter_context(running(server, listener))
            return Served(store, listener.getsockname()[1], stack, prefix)

        yield host


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def slow_model():
    with SlowModel() as model:
        yield model


@pytest.fixture
def slow_site(serve, slow_model):
    return serve(model=OpenAIChat("slow-model", base_url=slow_model.url))


@pytest.fixture
def ann(site):
    return site.caller()


@pytest.fixture(scope="module")
def _common(tmp_path_factory):
    with ExitStack() as stack:
        model = stack.enter_context(OpenAIServer())
        llm, folder = OpenAIChat("scripted-model", base_url=model.url), tmp_path_factory.mktemp("a")
        store = MemoryStore(folder, llm=llm, embedder=HashEmbedder(), background=False)
        stack.enter_context(store)
        listener = stack.enter_context(listen("127.0.0.1", 0))
        stack.enter_context(running(create_server(store, llm, Access(inspect=True)), listener))
        site = Served(store, listener.getsockname()[1], stack)
        site.model, site.folder = model, folder
        yield site


@pytest.fixture
def common(_common):
    """One server for a whole file, with its `model` and `folder`. Each test has its own user."""
    _common.model.script(support_agent())
    _common.model.requests.clear()
    return _common


@pytest.fixture
def me(common, visit):
    secret = uuid4().hex
    kept = [{"name": "memory-plugins.visitor", "value": secret}]
    state = {"origins": [{"origin": common.url.rstrip("/"), "localStorage": kept}]}
    return Visitor(
        memory=common.store.user(f"visitor-{sha256(secret.encode()).hexdigest()[:32]}"),
        client=common.caller(secret),
        open=partial(visit, common, storage_state=state),
    )


# Not for the session: Playwright keeps an event loop running, which breaks later async tests.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as one:
        yield one


@pytest.fixture
def visit(browser, serve):
    """Open a page in a new browser profile. Script errors and outside requests fail the test."""
    problems = []
    with ExitStack() as profiles:

        def visit(site, path="", **options):
            profile = profiles.enter_context(browser.new_context(**options))
            profile.on("weberror", lambda error: problems.append(error.error))
            profile.on("request", lambda r: f":{site.port}/" in r.url or problems.append(r.url))
            page = profile.new_page()
            page.goto(site.url + path)
            return page

        yield visit
    assert not problems
