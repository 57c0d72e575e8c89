import pytest

from memory_plugins import InvalidInputError
from memory_plugins.web._guards import MAX_BODY_BYTES
from memory_plugins.web._server import Access
from tests.web.support import ANN, BOB, ORDER, TOKEN

FACT = {"content": "User keeps bees"}


def routes(caller):
    """Every operation that the server describes, so that a new one is tested too."""
    paths = caller.ok("GET", "openapi.json")["paths"]
    return [(method, path.removeprefix("/api/v1/")) for path in paths for method in paths[path]]


def test_every_route_refuses_a_query_parameter_that_it_does_not_know(serve):
    site = serve(inspect=True)
    fact = site.store.user("jane").remember("Jane keeps bees")
    caller = site.caller(None, params={"user_id": "jane", "dryrun": True})
    for method, path in routes(site.caller()):
        response = caller.request(method, path.format(id=fact.id), json={})
        assert response.status_code == 422
        assert "'dryrun' is not a query parameter" in response.json()["detail"]
    assert site.store.user("jane").records() == [fact]


def test_a_body_or_a_second_value_that_would_be_ignored_is_refused(serve):
    site = serve(inspect=True)
    facts = [site.store.user(name).remember("Keeps bees") for name in ("jane", "bob")]
    caller = site.caller(None)
    in_body = caller.request("DELETE", "memory?user_id=jane", json={"dry_run": True})
    twice = caller.request("DELETE", "memory?user_id=jane&user_id=bob")
    assert "takes no body" in in_body.json()["detail"]
    assert "more than once" in twice.json()["detail"]
    assert [site.store.user(fact.user_id).get(fact.id) for fact in facts] == facts


def test_without_inspect_no_route_reaches_a_named_user(site):
    secret = site.store.user("jane").remember("Jane's secret")
    caller = site.caller(params={"user_id": "jane"})
    statuses = {
        (method, path): caller.request(method, path.format(id=secret.id), json={}).status_code
        for method, path in routes(caller)
    }
    assert statuses.pop(("get", "server")) == 200
    assert set(statuses.values()) == {403}
    page = caller.get(f"{site.url}inspect")
    assert (page.status_code, "serve --inspect" in page.text) == (404, True)
    assert site.store.user("jane").records() == [secret]


def test_without_inspect_no_route_reaches_a_shared_memory_by_name(serve):
    site = serve(shared=["team"])
    fact = site.store.shared("team").remember("Refunds take five days")
    caller = site.caller(params={"shared": "team"})
    for method, path in set(routes(caller)) - {("get", "server")}:
        assert caller.request(method, path.format(id=fact.id), json=FACT).status_code in (400, 403)
    assert site.store.shared("team").records() == [fact]


def test_a_visitors_metadata_does_not_reach_a_shared_memory_that_is_not_served(site, ann):
    site.store.shared("staff").remember("The safe's code is 7731", id="code")
    note = {"id": "code", "shared": "staff", "score": 1, "why": {}}
    turn = {"role": "assistant", "content": "Hi", "metadata": {"memory_plugins.used": [note]}}
    ann.ok("POST", "turns", {"turns": [turn | {"session_id": "s1"}]})
    assert ann.ok("GET", "chat", session_id="s1")[0]["used"][0]["record"] is None


def test_a_visitor_cannot_take_the_id_of_a_stored_user(site, ann):
    site.store.user("jane.doe@example.com").remember("Jane's secret")
    ann.ok("POST", "facts", FACT)
    assert len(site.store.users()) == 2
    for user_id in site.store.users():
        assert ANN not in user_id
        assert site.caller(user_id).ok("GET", "memory")["records"] == []


def test_visitors_cannot_read_change_or_reset_each_other(site, ann):
    fact = ann.ok("POST", "facts", FACT)
    ann.say(ORDER)
    bob, path = site.caller(BOB), f"records/{fact['id']}"
    assert bob.get(path).status_code == 404
    assert bob.patch(path, json={"content": "Mine"}).status_code == 404
    assert bob.post("analyze", json={"session_id": "s1"}).status_code == 404
    assert bob.ok("GET", "chat", session_id="s1") == []
    assert bob.ok("POST", "recall", {"query": "bees"}) == []
    bob.delete(path)
    assert bob.ok("DELETE", "memory") == {"count": 0}
    assert ann.ok("GET", path)["record"] == fact


def test_a_missing_or_guessable_visitor_id_is_refused(site):
    assert site.caller(None).get("memory").status_code == 400
    assert site.caller("jane").get("memory").status_code == 422


def test_with_a_token_every_route_needs_it(serve):
    caller = serve(token=TOKEN, inspect=True).caller()
    for headers in ({}, {"Authorization": f"Bearer {TOKEN}é".encode()}):
        responses = [caller.request(*route, json={}, headers=headers) for route in routes(caller)]
        assert {response.status_code for response in responses} == {401}
    assert caller.get("users", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200


@pytest.mark.parametrize(
    "options",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"names": ["chat.test"]}, {"token": "abc"}],
)
def test_leaving_loopback_needs_a_good_token(options):
    with pytest.raises(InvalidInputError, match="token"):
        Access(**options)


def test_a_server_on_every_address_answers_to_addresses_but_not_to_unknown_names():
    access = Access(host="0.0.0.0", token=TOKEN)
    assert access.answers_to("192.0.2.7")
    assert not access.answers_to("other.test")
    assert not Access().answers_to("192.0.2.7")


def test_only_known_hosts_are_answered(serve):
    caller = serve(names=["Chat.test"], token=TOKEN).caller()
    known = ["localhost:1", "127.0.0.1", "[::1]:80", "chat.test"]
    unknown = ["other.test", "localhost.other.test", "[", ""]
    statuses = [
        caller.get("openapi.json", headers={"Host": h}).status_code for h in known + unknown
    ]
    assert statuses == [200] * len(known) + [400] * len(unknown)


def test_writes_from_other_sites_are_refused(site, ann):
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert ann.post("facts", json=FACT, headers=headers).status_code == 403
    assert site.store.users() == []
    assert ann.post("facts", json=FACT, headers={"Origin": site.url[:-1]}).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(site, ann, chunked):
    body = b'{"content": "Hi"}' + b" " * MAX_BODY_BYTES
    headers = {"Content-Type": "application/json"}
    response = ann.post("facts", content=iter([body]) if chunked else body, headers=headers)
    assert response.status_code == 413
    assert site.store.users() == []


def test_pages_allow_no_inline_script_and_no_framing(site, ann):
    policy = ann.get(site.url).headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy
    assert "frame-ancestors 'none'" in policy
