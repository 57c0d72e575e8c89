import pytest

from memory_plugins import Policy
from tests.support.openai_server import Refusal
from tests.web.support import BOB, ORDER, ORDER_FACT, REFUNDS, support_agent

ROUTES = {
    "server": {"get"},
    "memory": {"get", "delete"},
    "chat": {"get", "post"},
    "turns": {"post"},
    "facts": {"post"},
    "recall": {"post"},
    "context": {"post"},
    "records/{id}": {"get", "patch", "delete"},
    "restore": {"post"},
    "end-session": {"post"},
    "analyze": {"post"},
    "consolidate": {"post"},
    "users": {"get"},
    "analyses": {"get"},
    "policy": {"get", "patch"},
}


def add(caller, *contents, **fields):
    turns = [{"role": "user", "content": content, **fields} for content in contents]
    return caller.ok("POST", "turns", {"turns": turns})


def importances(caller, **query):
    records = caller.ok("GET", "memory", **query)["records"]
    return {item["record"]["kind"]: round(item["importance"], 2) for item in records}


def test_openapi_lists_exactly_the_published_routes_and_types_each_result(ann):
    paths = ann.ok("GET", "openapi.json")["paths"]
    assert {path.removeprefix("/api/v1/"): set(paths[path]) for path in paths} == ROUTES
    for methods in paths.values():
        for route in methods.values():
            [result] = route["responses"]["200"]["content"].values()
            assert result.get("schema") or result.get("itemSchema")


def test_a_program_stores_and_recalls_with_filters(ann):
    add(ann, ORDER, tags=["shop"], metadata={"plan": "pro"})
    add(ann, "My order of service is printed")
    [hit] = ann.ok("POST", "recall", {"query": "order", "tags": ["shop"]})
    assert (hit["record"]["content"], hit["record"]["metadata"]) == (ORDER, {"plan": "pro"})
    assert ORDER in ann.ok("POST", "context", {"query": "Is my order delayed?"})["text"]


def test_a_program_consolidates_duplicates(ann):
    for content in ("User keeps bees", "User keeps bees."):
        ann.ok("POST", "facts", {"content": content})
    assert ann.ok("POST", "consolidate") == {"count": 1}
    assert len(ann.contents("fact")) == 1


def test_a_fact_leads_to_its_source_and_is_edited_restored_and_forgotten(site, ann):
    add(ann, "How can I help?", role="assistant")
    add(ann, ORDER)
    site.store.flush()
    path = f"records/{ann.listed('fact')[0]['id']}"
    assert ann.ok("PATCH", path, {"content": "It arrived", "pinned": True})["pinned"]
    history = ann.ok("GET", path)
    assert [source["content"] for source in history["sources"]] == [ORDER]
    assert [source["content"] for source in history["background"]] == ["How can I help?"]
    [version] = history["versions"]
    assert ann.ok("POST", "restore", {"id": version["id"]})["content"] == ORDER_FACT
    ann.ok("DELETE", path)
    assert ann.get(path).status_code == 404
    assert (ann.contents("fact"), ann.contents("turn")) == ([], [ORDER, "How can I help?"])


def test_an_id_may_hold_any_text_and_is_not_reused_for_other_content(ann):
    ann.ok("POST", "facts", {"content": "One", "id": "a/b?c é"})
    assert ann.ok("GET", "records/a%2Fb%3Fc%20%C3%A9")["record"]["content"] == "One"
    assert ann.post("facts", json={"content": "Two", "id": "a/b?c é"}).status_code == 409


def test_the_preview_of_fading_is_what_then_happens(site, ann, clock):
    add(ann, ORDER, session_id="s1")
    ann.ok("POST", "end-session", {"session_id": "s1"})
    site.store.flush()
    assert importances(ann) == {"fact": 0.85, "summary": 0.92, "turn": 0.3}
    preview = importances(ann, days_ahead=7)
    assert preview == {"fact": 0.85, "summary": 0.92, "turn": 0.15}
    curves = ann.ok("GET", "server")["fading"]
    assert {kind: round(curve[7], 2) for kind, curve in curves.items()} == preview
    assert ann.contents("turn", days_ahead=7, min_importance=0.2) == []
    clock.advance(days=7)
    assert importances(ann) == preview


def test_the_overview_lists_the_newest_of_each_kind_and_counts_the_rest(ann, clock):
    ann.ok("POST", "facts", {"content": "An old fact"})
    add(ann, "one", "two", session_id="s1")
    clock.advance(hours=1)
    add(ann, "three", session_id="s2")
    assert ann.contents("turn", limit=2) == ["three", "two"]
    assert ann.contents("fact", limit=2) == ["An old fact"]
    overview = ann.ok("GET", "memory", limit=2)
    assert overview["counts"] == {"turn": 3, "summary": 0, "fact": 1}
    sessions = [(one["session_id"], one["turns"], one["opening"]) for one in overview["sessions"]]
    assert sessions == [("s2", 1, "three"), ("s1", 2, "one")]


def test_a_search_leaves_out_what_is_unrelated_and_reinforces_nothing(site, ann, clock):
    site.store.set_policy(Policy(reinforce_on_recall=True, summarize_every=None))
    add(ann, ORDER, "Lovely weather")
    ann.ok("POST", "facts", {"content": REFUNDS})
    clock.advance(days=7)
    [found] = ann.ok("GET", "memory", query="delayed order")["records"]
    assert found["record"]["content"] == ORDER
    assert found["why"]
    assert ann.contents("turn", query="weath") == ["Lovely weather"]
    site.store.flush()
    assert importances(ann, query="delayed order")["turn"] == 0.15


def test_a_visitor_sees_their_own_failed_learning_and_nobody_elses(site, ann, llm_server):
    llm_server.script(support_agent(facts=Refusal(400, "Cannot read that")))
    add(ann, ORDER)
    site.store.flush()
    own, other = ann.ok("GET", "memory"), site.caller(BOB).ok("GET", "memory")
    assert (own["pending"], len(own["failed"])) == (1, 1)
    assert "Cannot read that" in own["failed"][0]["reason"]
    assert (other["pending"], other["failed"]) == (0, [])


def test_an_operator_reaches_any_user_and_sets_the_policy(serve):
    site = serve(inspect=True)
    for user_id, content in {"calm": ORDER, "team/ä & co": "I am furious"}.items():
        operator = site.caller(None, params={"user_id": user_id})
        add(operator, content, session_id="s1")
        operator.ok("POST", "analyze", {"session_id": "s1"})
    assert operator.ok("GET", "users") == site.store.users() == ["calm", "team/ä & co"]
    ranked = [one["metadata"]["user_id"] for one in operator.ok("GET", "analyses")]
    assert ranked == ["team/ä & co", "calm"]
    operator.ok("PATCH", "policy", {"summarize_every": 4})
    operator.ok("PATCH", "policy", {"idle_after": "PT1H"})
    assert site.store.policy.summarize_every == operator.ok("GET", "policy")["summarize_every"] == 4


def test_bad_input_is_refused_with_its_cause_and_stores_nothing(serve, subtests):
    site = serve(inspect=True)
    ann = site.caller()
    good = '{"role": "user", "content": "Hi"}'
    for route, body, cause in [
        ("POST chat", '{"content": " ", "session_id": "s"}', "content is empty"),
        ("POST chat", f'{{"content": "{"x" * 20_001}", "session_id": "s"}}', "20000"),
        ("POST turns", f'{{"turns": [{good}, {{"role": "", "content": "Hi"}}]}}', "role is empty"),
        ("POST facts", '{"content": "Hi", "importance": NaN}', "importance"),
        ("POST facts", '{"content": "Hi", "pined": true}', "pined"),
        ("POST facts", r'{"content": "Half \ud83d"}', "surrogate"),
        ("POST facts", r'{"content": "Hi", "\ud83d": 1}', "body"),
        ("POST facts", '{"content": ', "JSON"),
        ("POST recall", '{"query": "Hi", "top_k": 0}', "top_k"),
        ("PATCH policy", '{"summarize_every": 0}', "summarize_every"),
        ("PATCH policy", '{"self": 1}', "self"),
        ("GET memory?days_ahead=99999999999999999999", "", "days_ahead"),
    ]:
        with subtests.test(f"{route}: {cause}"):
            headers = {"Content-Type": "application/json"}
            response = ann.request(*route.split(), content=body, headers=headers)
            assert response.status_code == 422
            assert cause in response.json()["detail"]
    assert "Content-Type" in ann.post("facts", content='{"content": "Hi"}').json()["detail"]
    assert site.store.users() == []


@pytest.mark.parametrize("path", ["analyze", "end-session"])
def test_a_failing_model_is_a_bad_gateway(ann, llm_server, path):
    add(ann, ORDER, session_id="s1")
    llm_server.script(Refusal(429))
    response = ann.post(path, json={"session_id": "s1"})
    assert response.status_code == 502
    assert "rate limited" in response.json()["detail"]
