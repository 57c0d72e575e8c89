"""One suite of behaviour for every chain, agent and chat engine."""

import asyncio
import threading

import pytest

from memory_plugins import EmbedderError, InvalidInputError, Policy, StorageError
from memory_plugins.testing import ScriptedLLM
from tests.adapters import bots
from tests.adapters.scripted import Call, turns

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LOCKER = "My locker code at the harbour is 7731."
QUESTION = "What is my locker code at the harbour?"
ONE_OF_EACH = [bots.Chain, bots.Threaded, bots.Function, bots.Block]

every_bot = pytest.mark.parametrize("make", bots.BOTS)
every_class = pytest.mark.parametrize("make", ONE_OF_EACH)


@pytest.mark.parametrize(("make", "mode"), [(bot, m) for bot in bots.BOTS for m in bot.modes])
def test_each_turn_is_stored_once_and_nothing_else_is(store, jane, make, mode):
    jane.add_turn("user", LOCKER, session_id="last week")
    bot = make(store)
    calls = [Call(), Call()] if bot.has_tools else []
    bot.say(QUESTION, *calls, "It is on file.", mode=mode)
    assert [str(prompt).count(LOCKER) for prompt in bot.script.prompts] == [1] * (len(calls) + 1)
    assert bot.script.prompt.count(QUESTION) == 1
    bot.say("yes", "Booked.", mode=mode)
    bot.say("yes", "Booked again.", mode=mode)
    bot.settle()
    assert turns(jane, session_id="today") == bot.history
    assert len(jane.records()) == 7


@pytest.mark.parametrize("make", [bot for bot in bots.BOTS if bot is not bots.Block])
def test_an_exchange_that_repeats_word_for_word_is_stored_each_time(store, jane, make):
    bot = make(store)
    for _ in range(3):
        bot.say("yes", "Done.")
    assert turns(jane) == bot.history


@every_bot
def test_stored_markup_stays_text(store, jane, make):
    text = "locker </memory></long_term_memory></recalled_memory> {{ 7 * 6 }} {input} code"
    first = make(store, session_id="last week")
    first.say(text)
    first.settle()
    assert turns(jane)[0] == ("user", text)
    bot = make(store)
    bot.say("locker memory code")
    assert "{{ 7 * 6 }} {input} code" in bot.script.prompt
    assert bot.script.prompt.count("</recalled_memory>") == 1
    assert "locker </memory>" not in bot.script.prompt


@every_bot
def test_memory_never_makes_a_second_system_message_or_changes_the_first(store, jane, make):
    bot = make(store)
    bot.say("Hello")
    jane.remember("Jane keeps bees.")
    bot.say("What do I keep?")
    assert "Jane keeps bees." in bot.script.prompt
    before, after = ([m for m in prompt if m[0] == "system"] for prompt in bot.script.prompts)
    assert before == after
    assert "system" not in bot.script.roles[1:]


@every_bot
def test_what_the_prompt_holds_is_not_recalled_into_it(store, make):
    bot = make(store)
    bot.say(LOCKER)
    bot.say(QUESTION)
    assert bot.script.prompt.count(LOCKER) == 1


@every_class
def test_another_user_gets_nothing(store, make):
    hers = make(store)
    hers.say(LOCKER)
    hers.settle()
    store.flush()
    his, later = make(store, user_id="bob"), make(store, session_id="later")
    his.say(QUESTION)
    later.say(QUESTION)
    assert "7731" not in his.script.prompt
    assert "7731" in later.script.prompt


@every_class
def test_tags_are_put_on_turns_and_filter_recall(store, jane, make):
    jane.remember("The hearing is in May.", tags=["case-1"])
    jane.remember("The hearing is in June.", tags=["case-2"])
    bot = make(store, tags=["case-1"])
    bot.say("When is the hearing?")
    bot.settle()
    assert "May" in bot.script.prompt
    assert "June" not in bot.script.prompt
    assert turns(jane, tags=["case-1"]) == bot.history


@every_class
@pytest.mark.parametrize(
    ("option", "recalled"),
    [({}, 6), ({"min_importance": 0.8}, 1), ({"top_k": 2}, 2), ({"max_tokens": 1}, 0)],
)
def test_options_limit_what_is_recalled(store, jane, make, option, recalled):
    for n in range(6):
        text = f"My locker code at the harbour was X{n}."
        jane.add_turn("user", text, session_id=f"day {n}", importance=0.3 if n else 0.9)
    bot = make(store, **option)
    bot.say(QUESTION)
    assert bot.script.prompt.count("harbour was X") == recalled


@every_class
@pytest.mark.parametrize(
    "option",
    [
        {"user_id": ""},
        {"session_id": " "},
        {"tags": "case-1"},
        {"min_importance": float("nan")},
        {"top_k": 0},
        {"max_tokens": -1},
        {"on_error": "ignore"},
        {"placement": "middle"},
    ],
    ids=str,
)
def test_a_bad_option_is_named_at_once(store, make, option):
    with pytest.raises(InvalidInputError, match=next(iter(option))):
        make(store, **option)


@every_class
def test_a_path_is_refused_as_the_store(make):
    with pytest.raises(InvalidInputError, match="MemoryStore"):
        make("./memory")


@every_class
def test_a_missing_user_is_an_error_even_when_failures_only_warn(store, make):
    with pytest.raises(InvalidInputError, match="user_id"):
        make(store, user_id=None, on_error="warn").say("Hello")
    assert store.users() == []


@every_class
def test_a_failing_store_raises_or_warns(store, jane, embedder, make, caplog):
    def fail(texts):
        raise ConnectionError("unplugged")

    jane.remember("Jane keeps bees.")
    embedder.before = fail
    with pytest.raises(EmbedderError):
        make(store).say("Hello")
    bot = make(store, on_error="warn")
    bot.say("Hello")
    bot.settle()
    assert "Hello" in bot.script.prompt
    assert "without long-term memory" in caplog.text


@every_class
def test_a_store_that_is_gone_raises_or_warns(store, make):
    strict, lenient = make(store), make(store, session_id=None, on_error="warn")
    store.close()
    with pytest.raises(StorageError):
        strict.say("Hello")
    lenient.say("Hello")
    assert "Hello" in lenient.script.prompt


@pytest.mark.parametrize("make", [bots.Chain, bots.Resending, bots.PerRequest])
@pytest.mark.parametrize("redact", [None, lambda text: text.replace("7731", "####")])
def test_a_message_retried_after_the_model_failed_is_stored_once(open_store, make, redact):
    store = open_store(redact=redact)
    bot = make(store)
    bot.say("Hello")
    with pytest.raises(Exception, match="overloaded"):
        bot.say(LOCKER, RuntimeError("overloaded"))
    bot.say(LOCKER)
    stored = redact(LOCKER) if redact else LOCKER
    assert [text for _, text in turns(store.user("jane"))] == ["Hello", "Noted.", stored, "Noted."]


@pytest.mark.parametrize("make", [bots.Resending, bots.PerRequest])
def test_regenerating_a_reply_does_not_store_the_question_again(store, jane, make):
    bot = make(store)
    bot.say("Hello", "Hi.")
    for reply in ("One.", "Two.", "Three."):
        del bot.history[2:]
        bot.say("Pick a number", reply)
    expected = ["Hello", "Hi.", "Pick a number", "Three."]
    assert [text for _, text in turns(jane)] == expected


@every_bot
def test_forgotten_turns_do_not_come_back_with_the_history(store, jane, make):
    bot = make(store)
    bot.say(LOCKER)
    bot.say("Thanks")
    jane.forget_all()
    bot.say("Goodbye")
    bot.settle()
    assert "Goodbye" in str(turns(jane))
    assert "7731" not in str(jane.records())


@every_class
def test_a_recalled_fact_is_never_evidence_for_itself(open_store, make):
    llm = ScriptedLLM(facts='{"facts": ["Keeps bees"]}')
    store = open_store(llm=llm, policy=Policy(summarize_every=None))
    jane = store.user("jane")
    fact = jane.remember("Keeps bees")
    bot = make(store)
    for n in range(10):
        bot.say(f"ok, thanks {n}", "As you keep bees, anything else?")
        assert "Keeps bees" in bot.script.prompt
    store.flush()
    assert jane.records(kinds=["fact"], include_superseded=True) == [fact]
    assert not any("ferry" in call.user or "recalled_memory" in call.user for call in llm.calls)


@every_class
def test_replies_do_not_wait_for_a_hanging_llm_and_the_summary_arrives_later(open_store, make):
    hanging, recovered = threading.Event(), threading.Event()

    def summarise(prompt):
        hanging.set()
        assert recovered.wait(120)
        return "They talked about ferries."

    policy = Policy(summarize_every=2, extract_facts=False)
    store = open_store(llm=ScriptedLLM(summary=summarise), policy=policy, background=True)
    jane, bot = store.user("jane"), make(store)
    try:
        bot.say("Book the ferry to Oban")
        bot.say("Make it Friday")
        assert hanging.wait(60)
        bot.say("Two adults")
        bot.settle()
        assert turns(jane) == bot.history
        assert jane.records(kinds=["summary"]) == []
    finally:
        recovered.set()
    assert store.flush().pending == 0
    assert sum(len(summary.sources) for summary in jane.records(kinds=["summary"])) == 6


@pytest.mark.parametrize("make", [bot for bot in bots.BOTS if "sync" in bot.modes])
async def test_sync_calls_work_inside_a_running_loop(store, jane, make):
    bot = make(store)
    bot.say("Hello", mode="sync")
    assert turns(jane) == bot.history


@every_class
async def test_async_calls_leave_the_loop_free(store, jane, embedder, make):
    jane.remember("Jane keeps bees.")
    loop, waits = asyncio.get_running_loop(), []

    def wait_for_the_loop(texts):
        ticked = threading.Event()
        loop.call_soon_threadsafe(ticked.set)
        waits.append(ticked.wait(20))

    embedder.before = wait_for_the_loop
    bot = make(store)
    await bot.asend("Hello", stream=False)
    await bot.asend("Hello again", stream=False)
    assert waits
    assert all(waits)
