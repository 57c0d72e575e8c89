import json
from datetime import timedelta

import pytest

from memory_plugins import Decay, Policy, StorageError, import_history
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
    "profile": {"post"},
    "forget": {"post"},
    "preview-update": {"post"},
    "chat/reply": {"get"},
    "chat/stop": {"post"},
    "sessions": {"get"},
    "analysis": {"get"},
    "shared": {"get"},
    "export": {"get"},
    "search": {"get"},
    "set-in-profile": {"post"},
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
    assert (ann.contents("fact"), ann.contents("turn")) == ([], ["My […]", "How can I help?"])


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
    assert overview["counts"] == {"turn": 3, "summary": 0, "fact": 1, "lesson": 0}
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
        ("PATCH policy", '{"self": 1}', "self is not a known field"),
        ("PATCH policy", r'{"user_roles": ["\ud83d"]}', "Unicode"),
        ("PATCH policy", '{"decay": {"working": {"half_life": "soon"}}}', "must be a duration"),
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


def test_a_policy_patch_leaves_the_rest_of_the_decay_as_it_was(serve):
    site = serve(inspect=True)
    site.store.set_policy(Policy(decay={"semantic": Decay(curve="linear")}))
    before = site.store.policy.decay
    site.caller().ok("PATCH", "policy", {"decay": {"episodic": {"half_life": "P30D"}}})
    site.caller().ok("PATCH", "policy", {"decay": {"working": {"curve": "step"}}})
    assert site.store.policy.decay == before | {
        "episodic": Decay(curve="power_law", half_life=timedelta(days=30)),
        "working": Decay(curve="step", half_life=timedelta(hours=4)),
    }


def test_a_search_puts_every_exact_match_first_and_pages_through_them(ann):
    exact = [f"Note {n} of many, among other things, names Order  #504." for n in range(20)]
    add(ann, *exact, "About order #5049", *(f"My order #{n}" for n in range(100, 300)))
    pages = [ann.contents("turn", query="order #504", limit=7, offset=n) for n in (0, 7, 14)]
    *whole, partial = [content for page in pages for content in page]
    assert (sorted(whole), partial) == (sorted(exact), "About order #5049")
    assert ann.ok("GET", "memory", query="order #504")["matches"]["turn"] >= 21


def test_users_sessions_and_analyses_come_in_pages(serve, clock):
    site = serve(inspect=True)
    for name in ("Joanna", "ann", "anna", "bob"):
        site.store.user(name).add_turn("user", ORDER, session_id="s1")
        site.store.user(name).analyze("s1")
        clock.advance(minutes=1)
    site.store.user("bob").add_turn("user", ORDER, session_id="s2")
    operator = site.caller(None, params={"user_id": "bob"})
    assert operator.ok("GET", "users", query="ANN") == ["ann", "Joanna", "anna"]
    assert operator.ok("GET", "users", limit=2, offset=1) == ["ann", "anna"]
    assert [one["session_id"] for one in operator.ok("GET", "sessions", offset=1)] == ["s1"]
    analyses = operator.ok("GET", "analyses", top_k=10**20)
    assert [one["outdated"] for one in analyses] == [False] * 4
    assert operator.ok("GET", "analyses", top_k=2, offset=1) == analyses[1:3]


def test_a_last_slash_is_part_of_an_id(ann):
    for id in ("page", "page/"):
        ann.ok("POST", "facts", {"content": id, "id": id})
    assert [ann.ok("DELETE", "records/page/")["count"] for _ in range(2)] == [1, 0]
    assert ann.contents("fact") == ["page"]


def test_each_list_states_a_limit_that_is_checked_before_its_items(serve, subtests):
    ann = serve(inspect=True).caller()
    spec = ann.ok("GET", "openapi.json")
    checked = set()
    for path, methods in spec["paths"].items():
        for method, route in methods.items():
            body = json.dumps(route.get("requestBody"))
            for name, schema in spec["components"]["schemas"].items():
                lists = [k for k, v in schema["properties"].items() if '"array"' in json.dumps(v)]
                for field in lists if f'/{name}"' in body else ():
                    with subtests.test(f"{path}: {field}"):
                        given = schema.get("examples", [{}])[0] | {field: [{}] * 100_001}
                        response = ann.request(method, path.removeprefix("/api/v1/"), json=given)
                        assert response.status_code == 422
                        assert "the limit is" in response.json()["detail"]
                        assert "maxItems" in json.dumps(schema["properties"][field])
                        checked.add(field)
    assert checked >= {"turns", "tags", "history", "kinds", "ids", "user_roles"}


def test_a_long_list_or_object_is_refused_at_its_first_fault(ann):
    detail = ann.post("turns", json={"turns": [{}] * 100_000}).json()["detail"]
    assert detail == "turns.0.content is missing. turns.0.role is missing."
    detail = ann.post("facts", json=dict.fromkeys(map(str, range(100_000)))).json()["detail"]
    assert detail.startswith("The body has 100,000 fields")


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Refusal(401), "must renew it"),
        (Refusal(404, "No model at /srv/models/a.gguf"), "--model"),
        (Refusal(400, "This exceeds the available context size"), "Shorten the message"),
        (Refusal(500, "Cannot open /srv/models/a.gguf"), "Try again"),
    ],
)
def test_a_models_failure_is_told_without_python_or_paths(site, ann, llm_server, refusal, advice):
    llm_server.script(refusal)
    in_chat = ann.say(ORDER)[-1]["detail"]
    site.store.flush()
    in_panel = ann.ok("GET", "memory")["failed"][0]["reason"]
    for text in (
        in_chat,
        in_panel,
        ann.post("analyze", json={"session_id": "s1"}).json()["detail"],
    ):
        assert advice in text
        assert not any(word in text for word in ("=", "base_url", "/srv", "Error"))


def test_a_failure_of_the_store_keeps_its_path_for_the_log(site, ann, monkeypatch, caplog):
    def fail(*_, **__):
        raise StorageError("Cannot write to /srv/memory: the disk is full.")

    monkeypatch.setattr(type(site.store.user("any")), "remember", fail)
    response = ann.post("facts", json={"content": "Hi"})
    assert (response.status_code, "/srv" in response.text) == (503, False)
    assert "/srv/memory" in caplog.text


def test_the_profile_is_served_alone_and_can_be_left_out_of_the_context(serve):
    ann = serve(model=False).caller()
    add(ann, "Always answer in metric units.")
    assert "in metric" in ann.ok("POST", "profile")["text"]
    assert ann.ok("POST", "profile", {"tags": ["other"]})["text"] == ""
    assert "in metric" in ann.ok("POST", "context", {"query": "Hello"})["text"]
    assert ann.ok("POST", "context", {"query": "Hello", "profile": False})["text"] == ""


@pytest.mark.parametrize("path", ["recall", "context", "profile"])
def test_as_of_gives_memory_as_it_stood(ann, clock, path):
    ann.ok("POST", "facts", {"content": "User keeps bees"})
    then = clock() + timedelta(hours=1)
    clock.advance(days=1)
    ann.ok("POST", "facts", {"content": "User keeps hens"})
    body = {} if path == "profile" else {"query": "Who keeps bees or hens?"}
    assert "hens" in json.dumps(ann.ok("POST", path, body))
    earlier = json.dumps(ann.ok("POST", path, body | {"as_of": then.isoformat()}))
    assert ("bees" in earlier, "hens" in earlier) == (True, False)


def test_dates_in_a_context_are_those_of_the_time_zone(ann):
    add(ann, ORDER, at="2026-01-02T23:30:00Z")
    question = {"query": "Is my order delayed?"}
    assert "2026-01-02" in ann.ok("POST", "context", question)["text"]
    assert "2026-01-03" in ann.ok("POST", "context", question, timezone="Asia/Tokyo")["text"]
    assert ann.post("context", json=question, params={"timezone": "Mars"}).status_code == 422


def test_an_operator_keeps_a_shared_memory_that_visitors_recall_and_cannot_change(serve):
    site = serve(inspect=True, shared=["team"])
    team, ann = site.caller(None, params={"shared": "team"}), site.caller()
    assert team.ok("GET", "shared") == ["team"]
    fact = team.ok("POST", "facts", {"content": "Refunds take five days"})
    assert team.listed("fact") == [fact]
    assert team.post("chat", json={"content": "Hi", "session_id": "s1"}).status_code == 400

    ann.say("How long do refunds take?")
    [used] = ann.ok("GET", "chat", session_id="s1")[-1]["used"]
    assert (used["record"], fact["shared"]) == (fact, "team")
    overview = ann.ok("GET", "memory")
    assert ([one["record"] for one in overview["shared"]], ann.listed("fact")) == ([fact], [])
    ann.delete(f"records/{fact['id']}")
    ann.ok("DELETE", "memory")
    assert site.store.shared("team").records() == [site.store.shared("team").get(fact["id"])]

    assert team.ok("DELETE", f"records/{fact['id']}") == {"count": 1}
    assert ann.ok("POST", "recall", {"query": "refunds"}) == []


def test_an_exported_user_is_restored_by_an_import(serve, open_store, tmp_path):
    site = serve(inspect=True)
    for name in ("jane", "bob"):
        site.store.user(name).add_turn("user", f"I am {name}")
    file = tmp_path / "jane.jsonl"
    file.write_bytes(site.caller(None).get("export", params={"user_id": "jane"}).content)
    other = open_store(tmp_path / "other")
    import_history(other, file)
    assert other.users() == ["jane"]
    assert other.user("jane").records() == site.store.user("jane").records()
    assert site.caller(None).get("export", params={"user_id": "nobody"}).status_code == 404


def test_a_plain_date_is_that_whole_day_in_the_users_zone(ann):
    add(ann, "I sold my tandem.", at="2025-06-14T18:00:00Z")
    question = {"query": "Did I sell my tandem?", "since": "2025-06-14", "until": "2025-06-14"}
    context = ann.ok("POST", "context", question)
    assert ("tandem" in context["text"], context["omitted"]) == (True, 0)
    assert ann.ok("POST", "recall", question, timezone="Asia/Tokyo") == []
    assert ann.ok("POST", "recall", question | {"until": "2025-06-14T00:00:00Z"}) == []
    assert "until must be" in ann.post("recall", json=question | {"until": "June"}).text
    assert ann.ok("POST", "forget", {"until": "2025-06-14"}, timezone="Asia/Tokyo")["count"] == 0
    assert ann.ok("POST", "forget", {"until": "2025-06-14"})["count"] == 1


def test_name_keeps_one_speakers_records(ann):
    add(ann, "My tandem is green.", name="Imre")
    add(ann, "My tandem is red.", name="Wanda")
    [hit] = ann.ok("POST", "recall", {"query": "tandem", "name": "Imre"})
    assert hit["record"]["content"] == "My tandem is green."


@pytest.mark.parametrize(
    ("path", "body", "detail"),
    [
        ("forget", {}, "Say what to forget: ids, session_id, tags (at least one) or until."),
        ("restore", {"id": "a. B=c"}, "This user has no record 'a. B=c'."),
    ],
)
def test_an_error_is_told_whole_and_without_advice_about_python(ann, path, body, detail):
    assert ann.post(path, json=body).json() == {"detail": detail}
