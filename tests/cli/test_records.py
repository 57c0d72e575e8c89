from datetime import UTC, datetime

import pytest

pytestmark = pytest.mark.usefixtures("seeded")
JANE = ("--user", "jane")


def test_users_are_listed_with_their_counts(run):
    rows = run("users", "--json").json
    assert [(r["user_id"], r["turns"], r["facts"]) for r in rows] == [("bo", 1, 0), ("jane", 2, 1)]
    assert run("users").out.split()[-5:] == ["jane", "2", "0", "1", "2026-01-05"]


def test_list_applies_each_filter(ids):
    assert ids() == ["fired", "asked", "bees"]
    assert ids("--session", "s1", "--last", 1) == ["asked"]
    for flags in (("--kind", "fact"), ("--tag", "hobby"), ("--min-importance", 0.8)):
        assert ids(*flags) == ["bees"]
    assert ids("--since", "2026-01-06") == ids("--until", "2026-01-04") == []


def test_recall_ranks_filters_and_explains(run):
    asked = ("recall", "When was I fired?", *JANE)
    best = run(*asked, "--json").json[0]
    assert best["record"]["id"] == "fired"
    assert all(
        f"{name} {part:.2f}" in run(*asked, "--why").out for name, part in best["why"].items()
    )
    assert "March 4" in run(*asked).out
    assert "March 4" not in run(*asked, "--min-importance", 0.8).out


def test_remember_stores_what_the_flags_say(run):
    flags = ("--importance", 0.5, "--tag", "trip", "--ttl", "7d", "--pin", "--type", "working")
    record = run("remember", "In Oslo", *JANE, *flags, "--json").json
    assert (record["importance"], record["tags"], record["pinned"]) == (0.5, ["trip"], True)
    assert (record["memory_type"], record["expires_at"] > record["at"]) == ("working", True)
    assert run("list", *JANE, "--tag", "trip", "--json").json == [record]


def test_update_lists_a_correction_and_then_makes_it(run):
    correction = ("update", "bees", "Keeps hens", *JANE, "--pin", "--valid-until", "2099-01-01")
    listed = run(*correction, "--dry-run").out
    assert ("Keeps hens" in listed, listed.endswith("Would change 1 record.\n")) == (True, True)
    assert "hens" not in run("list", *JANE).out
    [fact] = run(*correction, "--json").json["changed"]
    assert (fact["content"], fact["tags"], fact["pinned"]) == ("Keeps hens", ["hobby"], True)
    assert run("list", *JANE, "--kind", "fact", "--json").json == [fact]
    flags = ("--unpin", "--tag", "farm", "--importance", 0.5, "--type", "working", "--json")
    changes = {"pinned": False, "tags": ["farm"], "importance": 0.5, "memory_type": "working"}
    [fact] = run("update", "bees", *JANE, *flags).json["changed"]
    assert fact.items() >= (changes | {"valid_until": "2099-01-01T00:00:00Z"}).items()


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["typo", "Keeps hens"], "typo"), (["bees"], "Nothing to update")]
)
def test_update_needs_a_record_and_a_change(run, arguments, cause):
    result = run("update", *arguments, *JANE)
    assert (result.status, cause in result.err) == (1, True)


def test_stored_text_is_never_markup_or_an_escape(run, monkeypatch):
    text = "[bold]a[/bold] [/oops] :smile: \x1b]0;title\x07\x9b2J\u202e"
    run("remember", text, "--user", text, "--tag", text)
    monkeypatch.setenv("FORCE_COLOR", "1")
    for command in (["users"], ["list", "--user", text], ["recall", text, "--user", text]):
        out = run(*command).out
        assert r"[bold]a[/bold] [/oops] :smile: \x1b]0;title\x07\x9b2J\u202e" in out
        assert not {"\x07", "\x9b", "\u202e"} & set(out)
    assert run("list", "--user", text, "--json").json[0]["content"] == text


def test_a_long_record_is_cut_in_a_table_and_whole_in_json(run):
    text = "Honey. " * 400
    run("remember", text, *JANE)
    assert "part of 2,800 characters" in run("list", *JANE).out
    assert run("list", *JANE, "--json").json[-1]["content"] == text


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_forget_does_nothing_without_a_yes(run, ids, typed):
    result = run("forget", *JANE, "--session", "s1", typed=typed)
    assert (result.status, "Forget 2 records" in result.err) == (1, True)
    assert len(ids()) == 3


def test_forget_counts_asks_and_deletes(run, ids):
    listed = run("forget", *JANE, "--all", "--dry-run").out
    assert ("Keeps bees" in listed, listed.endswith("Would forget 3 records.\n")) == (True, True)
    assert run("forget", *JANE, "asked", typed="y\n").status == 0
    assert run("forget", *JANE, "--tag", "hobby", "--yes", "--json").json["forgotten"] == 1
    assert run("forget", *JANE, "bees", "--yes").out == "Forgot 0 records.\n"
    assert ids() == ["fired"]
    run("forget", *JANE, "--all", "--yes")
    assert [row["user_id"] for row in run("users", "--json").json] == ["bo"]


@pytest.mark.parametrize(
    "selectors", [(), ("--all", "bees"), ("bees", "typo"), ("--session", ""), ("--tag", "")]
)
def test_forget_needs_one_clear_selection(run, ids, selectors):
    assert run("forget", *JANE, "--yes", *selectors).status != 0
    assert len(ids()) == 3


@pytest.mark.parametrize("command", [["list"], ["recall", "bees"], ["forget", "--all", "--yes"]])
def test_a_mistyped_user_is_an_error(run, command):
    result = run(*command, "--user", "jnae")
    assert (result.status, result.out, "no user 'jnae'" in result.err) == (1, "", True)


def test_profile_and_context_print_what_a_model_would_get(run, seeded):
    assert "Keeps bees" in run("profile", "--user", "jane").out
    written = run("context", "Who fired me?", "--user", "jane", "--json").json
    assert "Halden Freight" in written["text"]
    assert {hit["record"]["id"] for hit in written["hits"]} >= {"fired", "bees"}
    before = ("--user", "jane", "--as-of", "2020-01-01", "--timezone", "Europe/Oslo")
    assert run("context", "Who fired me?", *before, "--json").json["text"] == ""


def test_a_shared_memory_is_written_read_and_forgotten_by_its_name(run, seeded):
    id = run("remember", "The office opens at nine", "--shared", "team", "--json").json["id"]
    assert [row["user_id"] for row in run("users", "--json").json] == ["bo", "jane"]
    assert [row["user_id"] for row in run("users", "--shared", "--json").json] == ["team"]
    question = ("context", "When does the office open?", "--user", "jane")
    assert "nine" not in run(*question).out
    assert "nine" in run(*question, "--shared", "team").out
    assert "no shared memory 'taem'" in run(*question, "--shared", "taem").err
    assert run("forget", id, "--shared", "team", "--user", "jane", "-y").status == 2
    assert run("list").status == run("remember", "Whose?").status == 2
    assert run("forget", id, "--shared", "team", "-y", "--json").json["forgotten"] == 1


def test_a_shared_memory_is_shown_in_the_time_zone_that_is_asked_for(run, seeded):
    run("remember", "The office opens at nine", "--shared", "team")
    east, west = (
        run("profile", "--shared", "team", "--timezone", zone).out
        for zone in ("Pacific/Kiritimati", "Etc/GMT+12")  # They never have the same date.
    )
    assert "nine" in east
    assert east != west


def test_a_speaker_and_a_whole_day_can_be_chosen(open_store, local_embedder, run, ids):
    with open_store(embedder=local_embedder) as store:
        for name, day in (("Imre", 14), ("Wanda", 15)):
            at = datetime(2025, 6, day, 18, tzinfo=UTC)
            store.user("jane").add_turn("user", "I sold my tandem.", name=name, at=at, id=name)
    assert ids("--name", "Wanda") == ["Wanda"]
    assert ids("--since", "2025-06-14", "--until", "2025-06-14") == ["Imre"]
    context = run(
        "context", "Who sold a tandem?", "--user", "jane", "--name", "Imre", "--json"
    ).json
    assert ([hit["record"]["id"] for hit in context["hits"]], context["omitted"]) == (["Imre"], 0)
    run("forget", "--user", "jane", "--until", "2025-06-14", "--yes")
    assert ids("--until", "2025-06-15") == ["Wanda"]
