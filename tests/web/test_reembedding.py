"""A running server whose agent is moved to another embedder."""

from memory_plugins.testing import HashEmbedder


def test_the_chat_goes_on_with_an_embedder_that_the_server_can_load(
    site, open_store, local_embedder
):
    ann = site.caller()
    ann.ok("POST", "facts", {"content": "Keeps bees"})
    open_store().reembed(local_embedder, progress=False)
    ann.say("What do I keep?")
    assert len(ann.contents("turn")) == 2
    assert "Keeps bees" in ann.ok("POST", "context", {"query": "honey"})["text"]


def test_otherwise_callers_are_told_what_is_going_on_and_what_is_needed(site, open_store):
    ann, embedder, meanwhile = site.caller(), HashEmbedder(64), []
    ann.ok("POST", "facts", {"content": "Keeps bees"})

    def embed(texts):
        meanwhile.append(ann.post("facts", json={"content": "Rows"}))
        return HashEmbedder(64).embed(texts)

    embedder.embed = embed
    open_store().reembed(embedder, progress=False)
    assert meanwhile[-1].status_code == 503
    assert "being moved to another embedder" in meanwhile[-1].json()["detail"]
    for response in (
        ann.get("memory"),
        ann.get("sessions"),
        ann.post("recall", json={"query": "bees"}),
        ann.post("facts", json={"content": "Rows"}),
        ann.post("chat", json={"content": "Hello", "session_id": "s1"}),
        ann.delete("memory"),
    ):
        assert (response.status_code, "hash-64" in response.text) == (503, True), response.url
        assert "store.reembed" not in response.text
    assert ann.get("server").status_code == 200
