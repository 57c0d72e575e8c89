import pytest

from memory_plugins import LLMError, Turn

NO_FACTS = {"extract_facts": False}


def add(chat, count, start=0):
    numbers = range(start, start + count)
    return chat.user.add_turns(
        Turn(role="user", content=f"Message {number}.", session_id="s") for number in numbers
    )


def summaries(chat):
    return chat.user.records(kinds=["summary"])


@pytest.mark.parametrize(
    "failure",
    [TimeoutError(), "", "<think>Hmm, where to", "I'm sorry, but I can't help with that."],
)
def test_a_failed_summary_changes_nothing_and_is_written_later(chat, failure):
    chat = chat(NO_FACTS | {"summarize_every": 20}, summary=["First.", failure, "Second."])
    add(chat, 20)
    chat.store.flush()
    later = add(chat, 30, start=20)
    before = chat.user.records()

    status = chat.store.flush()
    assert (chat.user.records(), status.pending, len(status.failed)) == (before, 1, 1)

    assert chat.store.flush().pending == 0
    assert [summary.content for summary in summaries(chat)] == ["First.", "Second."]
    assert summaries(chat)[1].sources == [turn.id for turn in later[:20]]


def test_end_session_raises_when_the_llm_fails(chat):
    chat = chat(NO_FACTS, summary=TimeoutError())
    add(chat, 2)
    with pytest.raises(LLMError, match="timed out"):
        chat.user.end_session("s")


def test_thinking_is_left_out_of_a_summary(chat):
    chat = chat(NO_FACTS, summary="<think>Let me see.</think>\nShe keeps bees.")
    add(chat, 2)
    assert chat.user.end_session("s")[0].content == "She keeps bees."


def test_a_huge_assistant_turn_is_clipped_and_the_output_budget_stays_its_own(chat):
    chat = chat(NO_FACTS)
    chat.say("Start. " + "word " * 5000 + "End.", role="assistant")
    chat.say("Short.", session_id="short")
    chat.user.end_session("s")
    chat.user.end_session("short")

    huge, short = chat.calls("summary")
    assert "Start." in huge.user
    assert "End." in huge.user
    assert len(huge.user) < 10_000
    assert huge.max_tokens == short.max_tokens


def test_a_huge_user_turn_is_read_whole_in_calls_that_carry_the_summary_on(chat):
    chat = chat(NO_FACTS, summary=["Part one.", "Parts one and two."])
    words = [f"w{number}" for number in range(2500)]
    chat.say(" ".join(words))

    assert chat.user.end_session("s")[0].content == "Parts one and two."
    first, second = chat.calls("summary")
    assert set(words) <= set(f"{first.user} {second.user}".split())
    assert "Part one." in second.user


def test_nothing_is_summarised_when_only_system_and_tool_turns_were_said(chat):
    chat = chat(NO_FACTS)
    chat.say("You are a ferry booking bot.", role="system")
    chat.say("{}", role="tool")
    assert (chat.user.end_session("s"), chat.llm.calls) == ([], [])


def test_the_turn_that_crosses_the_threshold_is_kept_word_for_word(chat):
    chat = chat(NO_FACTS)
    add(chat, 14)
    chat.say("Move my booking to the 14th.")
    assert "Move my booking to the 14th." in chat.calls("summary")[0].user
    assert "Move my booking to the 14th." in chat.user.context("When is my booking?").text


def test_every_turn_is_covered_by_a_summary_or_still_there_as_it_was_said(chat):
    chat = chat(NO_FACTS)
    first = add(chat, 15)
    chat.store.flush()
    for number in range(10):
        chat.say("ok", role="tool")
        chat.say("invoice sent" if number == 4 else f"step {number} done", role="assistant")

    assert chat.user.recall("invoice sent")[0].record.content == "invoice sent"
    chat.user.end_session("s")
    covered = [id for summary in summaries(chat) for id in summary.sources]
    spoken = [turn.id for turn in chat.user.records(kinds=["turn"]) if turn.role != "tool"]
    assert covered == spoken
    assert len(covered) == len(first) + 10


def test_own_instructions_are_used_intact(chat):
    instructions = "You summarise legal cases as {facts}, {issues} and {{holding}}."
    chat = chat(NO_FACTS | {"summary_instructions": instructions})
    add(chat, 1)
    chat.user.end_session("s")
    assert instructions in chat.calls("summary")[0].system


def test_a_long_session_keeps_one_overview_that_is_folded_from_its_summaries(chat):
    def write(prompt):
        return "Overview." if "Part " in prompt else f"Part {prompt.split('Message ')[1][0]}."

    chat = chat(NO_FACTS | {"summarize_every": 1}, summary=write)
    for number in range(10):
        add(chat, 1, start=number)
        chat.store.flush()

    assert [summary.content for summary in summaries(chat)].count("Overview.") == 1
    folds = [call.user for call in chat.calls("summary") if "Part " in call.user]
    assert all(any(f"Part {number}." in fold for fold in folds) for number in range(10))
