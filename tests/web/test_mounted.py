"""The application mounted in a host's, behind the host's sign-in."""

import json
import re
import runpy
from pathlib import Path
from typing import Annotated

import pytest
from fastapi import Cookie, Depends, FastAPI, HTTPException
from playwright.sync_api import expect

from memory_plugins import InvalidInputError, OpenAIChat, export_history
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import ScriptedLLM
from memory_plugins.web import create_app
from tests.web.support import ANN, ORDER, REPLY, bubbles, cards, only_user, send

SECRET = "Zanzibar"
EXAMPLES = Path(__file__).parents[2] / "examples"


def signed_in(account: Annotated[str | None, Cookie()] = None):
    return account


def is_staff(name: Annotated[str | None, Depends(signed_in)]):
    return name == "staff"


@pytest.fixture
def mount(host, open_store, llm_server):
    def mount(user_id=signed_in, **options):
        llm = OpenAIChat("scripted-model", base_url=llm_server.url)
        app, store = FastAPI(), open_store(llm=llm)
        app.mount("/account/memory", create_app(store, llm, user_id=user_id, **options))
        return host(app, store)

    return mount


def caller(site, name):
    return site.caller(None, cookies={"account": name} if name else {})


def operations(client):
    """Yield each method and path with the example of its body and its required parameters."""
    schema = client.ok("GET", "openapi.json")
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            model = re.search(r'schemas/(\w+)"', json.dumps(operation.get("requestBody")))
            body = model and schema["components"]["schemas"][model[1]]
            parameters = [p for p in operation.get("parameters", []) if p["in"] == "query"]
            query = {p["name"]: p["schema"]["examples"][0] for p in parameters if p["required"]}
            yield method, path.removeprefix("/api/v1/"), body, query


def fill(site, name, word):
    """Store a memory under the ids that the schema's examples use, and under one of its own."""
    user, client = site.store.user(name), caller(site, name)
    user.remember(f"User keeps bees {word}".strip(), id="bees", revive=True)
    user.remember(f"User's order is in {word}", id=f"{name}-only", revive=True)
    client.say(f"Where is my order for {word}?", "ticket-52")
    user.analyze("ticket-52")


def aimed_at(ids, path, body, query):
    """Yield the example of a request, and then the same with each id wherever one can go."""
    example = body and body["examples"][0]
    yield path.format(id="bees"), example, query
    for id in ids:
        fields = {"id": id, "ids": [id], "replaces": id}
        named = {name: fields[name] for name in fields if body and name in body["properties"]}
        if named or "{id}" in path or "id" in query:
            asked = query | {"id": id} if "id" in query else query
            yield path.format(id=id), body and example | named, asked


def test_no_route_reads_or_changes_another_users_memory(mount, llm_server, tmp_path):
    site = mount(operator=is_staff)
    fill(site, "jane", SECRET)
    site.store.shared("staff").remember(f"The safe is in {SECRET}", id="bees")
    site.store.flush()
    llm_server.requests.clear()

    def others():
        export_history(site.store, jane := tmp_path / "jane.jsonl", user_id="jane")
        found = jane.read_text(), site.store.shared("staff").records(), site.store.policy
        jane.unlink()
        return found

    before, bob = others(), caller(site, "bob")
    ids = ["jane-only", site.store.user("jane").records(kinds=["turn"])[0].id]
    claims = {"X-Visitor-Id": ANN, "X-User-Id": "jane", "Authorization": "Bearer jane"}
    answered, refused = set(), set()
    for method, route, body, required in operations(bob):
        if not site.store.user("bob").get("bees"):
            fill(site, "bob", "")
        responses = []
        for path, content, query in aimed_at(ids, route, body, required):
            responses.append(bob.request(method, path, params=query, json=content, headers=claims))
        (answered if responses[0].status_code == 200 else refused).add((method, route))
        for whose in ({"user_id": "jane"}, {"shared": "staff"}, {"user_id": ["bob", "jane"]}):
            responses.append(bob.request(method, path, params=query | whose, json=content))
            assert responses[-1].is_client_error or route == "server"
            responses.append(bob.request(method, path, params=query, json=(content or {}) | whose))
        for response in responses:
            assert response.status_code < 500, (method, route)
            assert not re.search(f'{SECRET}|"jane"', response.text), (method, route)
        assert others() == before, (method, route)
        assert caller(site, None).request(method, path, params=query).status_code == 401

    assert SECRET not in str(llm_server.requests)
    assert set(site.store.users()) <= {"jane", "bob"}
    # The requests were sound: each route that refused its example is an operator's.
    paths = bob.ok("GET", "openapi.json")["paths"]
    assert [(m, r) for m, r in refused if paths[f"/api/v1/{r}"][m]["tags"] != ["Operator"]] == []
    assert len(answered) > 20
    assert SECRET in caller(site, "staff").get("memory?user_id=jane").text


def test_a_reply_in_progress_cannot_be_joined_or_stopped_by_another_user(host, store, slow_model):
    llm = OpenAIChat("slow-model", base_url=slow_model.url)
    site = host(create_app(store, llm, signed_in), store, prefix="")
    bob, message = caller(site, "bob"), {"content": SECRET, "session_id": "s1", "id": "m1"}
    with caller(site, "jane").stream("POST", "chat", json=message):
        assert bob.get("chat/reply?id=m1").text == ""
        assert bob.ok("POST", "chat/stop", {"id": "m1"}) == {"count": 0}
        assert caller(site, "jane").ok("POST", "chat/stop", {"id": "m1"}) == {"count": 1}


def test_deleting_everything_does_not_name_other_users(mount):
    site = mount()
    site.store.user("jane").remember("Keeps bees")
    LangGraphStore(site.store).put(("jane", "memories"), "key", {"text": SECRET})
    assert site.store.user("memories").forget_all(dry_run=True).left
    assert "jane" not in caller(site, "memories").delete("memory").text


@pytest.mark.parametrize("options", [{}, {"operator": signed_in}, {"operator": is_staff}])
def test_the_operators_view_is_only_for_those_whom_the_host_names(mount, options):
    site = mount(**options)
    for name in ("bob", "staff"):
        client, may = caller(site, name), (name, options.get("operator")) == ("staff", is_staff)
        assert client.get("users").status_code == (200 if may else 403)
        assert client.get(f"{site.url}inspect").status_code == (200 if may else 404)
        assert client.ok("GET", "server")["inspect"] is may


def test_a_dependency_may_need_a_parameter_and_without_it_nobody_is_admitted(mount):
    def by_key(key: str):
        return {"k1": "jane", "k2": 7}.get(key)

    site = mount(by_key)
    client = site.caller(None)
    assert client.ok("POST", "facts", {"content": "Keeps bees"}, key="k1")["user_id"] == "jane"
    assert [client.get(f"memory{query}").status_code for query in ("", "?key=k3")] == [401, 401]
    assert client.get(site.url).status_code == 401
    assert client.get("memory?key=k2").status_code == 500


@pytest.mark.parametrize(
    "wrong", [{"user_id": "jane"}, {"operator": True}, {"llm": ScriptedLLM()}, {"shared": "team"}]
)
def test_a_wrong_argument_is_named(store, wrong):
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        create_app(store, **wrong)


def test_the_page_works_under_a_prefix_and_follows_the_sign_in(mount, visit):
    def or_to_the_door(name: Annotated[str | None, Depends(signed_in)]):
        if not name:
            raise HTTPException(303, headers={"Location": "/sign-in"})
        return name

    site = mount(or_to_the_door)
    cookie = {"name": "account", "value": "jane", "domain": "127.0.0.1", "path": "/"}
    page = visit(site, storage_state={"cookies": [cookie]})
    send(page, ORDER)
    expect(bubbles(page)).to_have_text([ORDER, REPLY])
    assert only_user(site).user_id == "jane"
    page.locator("#message").fill(SECRET)

    page.context.clear_cookies()
    page.evaluate("document.onvisibilitychange()")
    expect(page.locator("#offline")).to_contain_text("no longer signed in")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.context.add_cookies([cookie | {"value": "bob"}])
    with page.expect_event("load"):
        page.evaluate("void document.onvisibilitychange()")
    expect(page.locator("#learning")).to_have_text("Up to date")
    expect(cards(page, "turn")).to_have_count(0)
    expect(page.locator("#message")).to_have_value("")


def test_the_example_keeps_its_users_apart(host, tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    example = runpy.run_path(str(EXAMPLES / "signed_in_app.py"))
    site = host(example["app"], example["store"], "memory/")
    jane, bob, support = (site.caller(None, auth=pair) for pair in example["PASSWORDS"].items())
    jane.say(ORDER)
    assert (jane.contents("turn"), bob.contents("turn")) == ([ORDER], [])
    assert support.ok("GET", "users") == ["jane"]
    assert bob.get("users").status_code == 403
    assert site.caller(None, auth=("jane", "wrong")).get(site.url).status_code == 401
    assert bob.get(site.url.rstrip("/"), follow_redirects=True).url == site.url
