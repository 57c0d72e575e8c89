import pytest

from memory_plugins import Policy
from memory_plugins._cli import values
from tests.support.openai_server import OpenAIServer


def test_policy_changes_only_what_is_set(run, seeded):
    run("policy", "--set", "decay.episodic.half_life=30d", "--set", "lifetime.working=12h")
    run("policy", "--set", "summarize_every=none", "--set", "summary_instructions=Keep {dates}.")
    shown = dict(line.split(None, 1) for line in map(str.strip, run("policy").out.splitlines()))
    expected = {
        "decay.episodic.curve": "power_law",
        "decay.episodic.half_life": "30d",
        "lifetime.working": "12h",
        "summarize_every": "null",
        "summary_instructions": "Keep {dates}.",
    }
    assert expected.items() <= shown.items()
    assert run("policy", "--set", "lifetime.working=none", "--json").json["lifetime"] == {}


def test_every_setting_that_is_shown_can_be_typed_back():
    current = Policy(lifetime={"working": 5400}).model_dump()
    typed = [f"{key}={value}" for key, value in values.settings(current).items()]
    assert Policy(**values.changes(Policy().model_dump(), typed)).model_dump() == current


@pytest.mark.parametrize(
    "setting",
    ["summarise_every=3", "turn_importance=2", "idle_after", "idle_after.x=1", "idle_after=30"],
)
def test_a_bad_setting_changes_nothing(run, seeded, setting):
    before = run("policy", "--json").json
    assert run("policy", "--set", "summarize_every=3", "--set", setting).status != 0
    assert run("policy", "--json").json == before


def test_status_shows_the_work_that_maintain_then_does(run, seeded):
    before = run("status", "--json").json
    assert (before["users"], before["turns"], before["facts"], before["pending"]) == (2, 3, 1, 2)
    assert run("maintain", "--dry-run", "--json").json["learned"] == 2
    assert run("status", "--json").json == before
    assert run("maintain", "--json").json["learned"] == 2
    assert run("status", "--json").json == before | {"summaries": 2, "pending": 0}


def test_a_store_of_another_embedder_needs_it_only_to_embed(run, open_store, ids):
    with open_store() as store:
        store.user("jane").remember("Keeps bees", id="bees")
    assert ids() == ["bees"]
    assert run("status", "--json").json["embedder"] == "hash-256"
    assert run("export", "out.jsonl").status == 0
    assert "embedder hash-256" in run("recall", "bees", "--user", "jane").err
    assert run("reembed").status == 0
    assert "Keeps bees" in run("recall", "honey", "--user", "jane").out


def test_reembed_moves_a_store_to_a_server(run, seeded):
    with OpenAIServer() as server:
        embedder = ("--embedder", "any", "--embedder-url", server.url)
        assert "openai:any" in run("reembed", *embedder).out
        assert "Keeps bees" in run("recall", "bees", "--user", "jane", *embedder).out


def test_compact_erases_what_was_forgotten(run, seeded, folder, ids):
    def on_disk():
        return any(b"Halden" in file.read_bytes() for file in folder.rglob("*") if file.is_file())

    assert on_disk()
    run("forget", "--user", "jane", "fired", "--yes")
    assert run("compact").status == 0
    assert (on_disk(), ids()) == (False, ["asked", "bees"])


@pytest.mark.parametrize("key", ["retention", "lifetime.working", "decay.episodic.half_life"])
def test_a_span_with_no_unit_is_refused(store, run, key):
    before = store.policy
    result = run("policy", "--set", f"{key}=90")
    assert (result.status, "a unit" in result.err) == (2, True)
    assert store.policy == before
