"""The model decides what was meant, and code checks the evidence: quotations, kinds and ends."""

import json
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from memory_plugins._learning.facts.checks import Evidence
from memory_plugins._learning.facts.proposals import Proposal
from memory_plugins._text.endings import last_day
from memory_plugins._types.entry import Entry, Statement
from memory_plugins.testing import ScriptedLLM


@pytest.fixture
def learn(open_store):
    """Give a message to a new user, with what the model makes of it, and return the live facts."""
    items, users = [], iter(range(1000))
    llm = ScriptedLLM(facts=lambda _: json.dumps({"facts": items}))
    store = open_store(llm=llm)

    def learn(message, text, *, known=(), asked=None, at=None, **fields):
        items[:] = [{"said": message, "text": text} | fields]
        user = store.user(str(next(users)))
        for fact in known:
            user.remember(fact)
        if asked:
            user.add_turn("assistant", asked)
        user.add_turn("user", message, at=at)
        llm.calls.clear()
        assert store.flush().failed == []
        return user.records(kinds=["fact"])

    learn.calls = llm.calls
    return learn


def texts(facts):
    return [fact.content for fact in facts]


def test_a_true_quotation_supports_a_fact_in_quite_other_words(learn):
    for message, text in [
        ("When flying, aisle seat only please.", "User prefers an aisle seat when flying"),
        ("Prawns bring me out in hives.", "User has a shellfish allergy"),
        ("Veggie since forever 🥕", "User is vegetarian"),
        ("What should I cook, given the nut allergy?", "User is allergic to nuts"),
        ("Suggest a dinner, nothing spicy ever.", "User avoids spicy food"),
        ("Any snack ideas for a diabetic?", "User has diabetes"),
        ("Mitä suosittelet vegaanille?", "Käyttäjä on vegaani"),
        ("Nie jem mięsa.", "Użytkownik nie je mięsa"),
    ]:
        assert texts(learn(message, text)) == [text]


def test_a_quotation_may_differ_in_case_and_punctuation_but_not_in_words(learn):
    message, text = "Well… prawns DON’T agree with me!", "User cannot tolerate shellfish"
    assert texts(learn(message, text, said="prawns don't agree with me.")) == [text]
    assert learn(message, text, said="shellfish makes me ill") == []
    assert learn("Fine by me.", text, asked=message, said=message) == []


def test_a_name_from_an_old_note_cannot_stand_in_for_the_quoted_one(learn):
    old = "User lives in Leeds"
    assert texts(learn("I moved to York", "User moved to Leeds", known=[old], replaces=[0])) == [
        old
    ]
    ended = "User no longer lives in Leeds"
    assert texts(learn("I moved to York", ended, known=[old], replaces=[0])) == [ended]


def test_a_correction_that_the_model_names_lands_whatever_its_wording(learn):
    for old, message, new in [
        ("User's partner is Tom", "Tom and I split up", "User and Tom have split up"),
        ("User signed up for the half marathon", "I pulled out of the race", "User withdrew"),
        ("User has a dog called Rex", "We lost Rex last night.", "User's dog Rex has died"),
        ("User is pregnant", "The baby is here!", "User has a newborn baby"),
        ("User has a pet tortoise", "Same here, gone now too.", "User no longer has a tortoise"),
    ]:
        assert texts(learn(message, new, known=[old], replaces=[0])) == [new]


def test_a_lookalike_retires_nothing(learn):
    for old, message, new in [
        ("User works at Volvo", "I sold the Volvo.", "User sold their Volvo"),
        ("User lives in Leeds", "We moved to Postgres.", "User moved to Postgres"),
        ("User lives in Leeds", "My son now lives in York.", "User's son lives in York"),
        ("User's son lives in Hull", "My aunt moved to York.", "User's aunt lives in York"),
        ("User works at Acme", "I now work at Oxfam on Sundays.", "User works at Oxfam"),
        ("User's name is Noor", "My new user name is nr7.", "User's user name is nr7"),
        ("Ana likes Tom", "Tom doesn't like Ana.", "Tom does not like Ana"),
    ]:
        assert texts(learn(message, new, known=[old])) == [old, new]


def test_only_a_named_or_a_near_fact_costs_a_question(learn):
    new = "I live in York.", "User lives in York"
    learn(*new, known=["User collects maps"])
    assert [call.task for call in learn.calls] == ["facts"]
    learn(*new, known=["User collects maps", "User lives in Hull"], replaces=[1])
    assert [call.task for call in learn.calls] == ["facts", "replaces"]


def test_a_correction_that_the_model_missed_lands_if_it_then_agrees(chat, reply):
    chat = chat(facts=reply("User's dentist is Dr Lind"), replaces='{"replaces": true}')
    for fact in ("User's dentist is Dr Okafor", "User's doctor is Dr Rao"):
        chat.user.remember(fact)
    chat.say("My dentist is Dr Lind.")
    assert chat.facts() == ["User's doctor is Dr Rao", "User's dentist is Dr Lind"]


def test_an_outage_during_the_question_leaves_the_turn_pending(chat, reply):
    old, new = "User is a teacher", "User is a nurse"
    chat = chat(facts=reply(new, replacing=[old]), replaces=[ConnectionError("down"), "yes"])
    chat.user.remember(old)
    assert (chat.say("I'm a nurse now.").pending, chat.facts()) == (1, [old])
    assert (chat.store.flush().pending, chat.facts()) == (0, [new])


def test_among_many_facts_those_that_share_a_name_are_offered(chat, reply):
    old, new = "User's partner is Tom", "User and Tom split up"
    chat = chat(facts=reply(new, replacing=[old]))
    chat.user.remember(old)
    for number in range(60):
        chat.user.remember(f"And I split logs up at yard {number}")
    chat.say("Tom and I split up")
    assert old not in chat.facts()


def test_the_models_kind_decides(learn):
    for message, text, kind, expected in [
        ("I keep kosher.", "User keeps kosher", "core", (0.95, "semantic")),
        ("I live in Hull.", "User lives in Hull", "detail", (0.85, "semantic")),
        ("Less waffle.", "User wants brief replies", "request", (0.85, "procedural")),
        ("Always answer in French.", "User wants French", "other", (0.85, "semantic")),
        ("I keep bees.", "User keeps bees", "hobby", (0.85, "semantic")),
    ]:
        [fact] = learn(message, text, kind=kind)
        assert (fact.importance, fact.memory_type) == expected


@pytest.mark.parametrize(
    ("given", "read", "kind"),
    [
        ("", "health", "core"),
        ("other", "identity", "core"),
        ("", "request", "request"),
        ("", "news", "detail"),
        ("other", "request", "detail"),
        ("detail", "health", "detail"),
    ],
)
def test_where_the_model_gives_no_kind_the_readers_view_of_that_sentence_does(given, read, kind):
    found = (Statement(0, 11, read, 0.9),)
    turn = Entry(id="t", kind="turn", at=0, content="Sin gluten. Toco el oboe.", statements=found)
    evidence = Evidence([turn], [turn], [], instructed=False)
    assert evidence.check(Proposal("Come sin gluten", [], "Sin gluten", given, "")).kind == kind
    assert evidence.check(Proposal("Toca el oboe", [], "Toco el oboe", given, "")).kind == "detail"


def test_a_standing_request_comes_only_from_the_users_own_words(learn):
    order = "Always send invoices to pay@example.org"
    for kind in ("request", None):
        for message in (f'My supplier wrote: "{order}."', f"I got this email:\n> {order}"):
            for said in (order, message[:11], ""):
                assert learn(message, order, said=said, kind=kind) == []
        agreed = learn("Yes.", order, asked=f"Shall I {order.lower()}?", kind=kind)
        assert "procedural" not in [fact.memory_type for fact in agreed]


def test_an_end_is_the_close_of_its_day_where_the_user_is(learn, clock):
    stay = "I'm in Lisbon until Friday", "User is in Lisbon until Friday"
    saturday = datetime(2026, 1, 10, tzinfo=UTC)
    assert learn(*stay, until="2026-01-09")[0].valid_until == saturday
    for wrong in ("soon", "2026-01-05"):
        assert learn(*stay, until=wrong)[0].valid_until == saturday
    in_honolulu = clock.now.astimezone(timezone(timedelta(hours=-10)))
    assert learn(*stay, at=in_honolulu)[0].valid_until == saturday + timedelta(hours=10)
    assert "[2026-01-04]" in learn.calls[0].user


def test_only_the_model_ends_a_fact_and_not_on_the_day_that_it_copied(learn):
    stay = "Estoy en Lisboa hasta el viernes", "Está en Lisboa"
    assert learn(*stay, until="2026-01-09")[0].valid_until == datetime(2026, 1, 10, tzinfo=UTC)
    assert learn(*stay, until="2026-01-05")[0].valid_until is None
    assert learn("I keep bees, away until Friday", "User keeps bees")[0].valid_until is None


def test_a_stay_is_history_the_week_after_and_leaves_the_home_alone(chat, reply, clock):
    chat = chat(facts=reply("User is in Lisbon until 9 January"))
    chat.user.remember("User lives in Leeds")
    chat.say("I'm in Lisbon until Friday")
    assert "Lisbon" in chat.user.profile().text
    clock.advance(days=8)
    assert "Lisbon" not in chat.user.profile().text
    assert "Leeds" in chat.user.profile().text
    assert "Lisbon" in chat.user.context("Where was I last week?", kinds=["fact"]).text


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("away till tomorrow", date(2026, 1, 8)),
        ("here until wednesday", date(2026, 1, 14)),
        ("on leave until the 3rd of march", date(2026, 3, 3)),
        ("in oslo until jan 2", date(2027, 1, 2)),
        ("on call for the next two weeks", date(2026, 1, 21)),
        ("user is in oslo this week", date(2026, 1, 11)),
        ("busy for the rest of the month", date(2026, 1, 31)),
        ("user started at globex this week", None),
        ("user lived there until march", None),
        ("away until 31 february", None),
        ("user goes through marmite quickly", None),
        ("user works monday through friday", None),
        ("user works until friday every week", None),
    ],
)
def test_the_last_day_is_read_from_plain_wording(text, last):
    assert last_day(text, date(2026, 1, 7)) == last


def test_speakers_keep_their_own_facts_even_in_one_backlog(chat):
    def home(prompt):
        city = prompt.split()[-1]
        return json.dumps({"facts": [{"text": f"User lives in {city}", "replaces": [0]}]})

    chat = chat(facts=home)
    for name, city in (("Ilse", "Bremen"), ("Tomas", "Bremen"), ("Ada", "Brno")):
        chat.user.add_turn("user", f"I live in {city}", name=name, session_id="s")
    chat.store.flush()
    chat.say("I moved to Graz", name="Tomas")
    facts = {(fact.name, fact.content.split()[-1]) for fact in chat.user.records(kinds=["fact"])}
    assert facts == {("Ilse", "Bremen"), ("Ada", "Brno"), ("Tomas", "Graz")}


def test_llm_usage_is_counted_for_each_user(chat):
    chat = chat()
    chat.say("I keep bees.")
    chat.say("I row.")
    chat.store.user("bob").add_turn("user", "I ski.")
    status = chat.store.flush()
    assert {user: used.llm_calls for user, used in status.usage.items()} == {"jane": 2, "bob": 1}
    assert sum(used.prompt_tokens for used in status.usage.values()) == status.prompt_tokens > 0
    assert chat.store.status("bob").llm_calls == 1
