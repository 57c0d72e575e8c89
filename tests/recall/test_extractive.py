import pytest

from memory_plugins._learning.summaries.extractive import fold, summarize
from memory_plugins._types.entry import Entry

CONSULTATION = [
    ("client", "Good morning. Thanks so much for seeing me, it has been a rough stretch."),
    ("attorney", "Of course. Take a seat and go through it at whatever pace suits you."),
    ("client", "It is hard to know where to begin. Norvane let me go on March 4."),
    ("attorney", "That must have come as a shock. How did the whole thing come about?"),
    ("client", "It was all very sudden. The whole office felt strange that afternoon."),
    ("attorney", "That is quite common in these situations. Do carry on when ready."),
    ("client", "They offered $12,000 in severance. It did not feel right, to be honest."),
    ("attorney", "That is understandable. People often feel pressed at such a moment."),
    ("client", "It really was a lot to take in. Sleep has not come easily."),
    ("attorney", "No wonder. These matters tend to weigh on people for a while."),
    ("client", "I decided not to sign the release. Was that the wrong thing to do?"),
    ("attorney", "Not at all. There is rarely any harm in taking some time over it."),
    ("client", "That is a relief to hear. It had been quite a worry."),
    ("attorney", "Try not to worry. We must file the claim by Sept. 2."),
    ("client", "Okay, sounds good. Thank you again, this has been really helpful."),
]


def turns(lines):
    return [Entry(id="t", kind="turn", at=0, role=role, content=content) for role, content in lines]


def test_names_dates_numbers_and_decisions_are_kept_in_a_third_with_who_said_them(ana, say):
    say(ana, "s", *CONSULTATION)
    summary = ana.end_session("s")[0].content
    speakers = {
        phrase: [line.split(":")[0] for line in summary.splitlines() if phrase in line]
        for phrase in ("Norvane let me go on March 4", "$12,000", "not to sign", "by Sept. 2")
    }
    assert list(speakers.values()) == [["client"], ["client"], ["client"], ["attorney"]]
    assert 1 / 4 < len(summary) / sum(len(content) for _, content in CONSULTATION) < 2 / 5


def test_a_short_segment_keeps_all_that_matters_and_no_pleasantries():
    lines = [("user", "Hi! My flight is BA212. I am vegan."), ("assistant", "Great, thanks!")]
    assert summarize(turns(lines)) == "user: My flight is BA212. I am vegan."


def test_a_wordy_assistant_does_not_crowd_out_the_user():
    advice = " ".join(f"Step {n} is to call Acme about form {n}." for n in range(300))
    summary = summarize(turns([("user", "My landlord kept my deposit."), ("assistant", advice)]))
    assert summary.startswith("user: My landlord kept my deposit.\nassistant: Step")
    assert len(summary) <= 3000


@pytest.mark.parametrize(
    "content", ["ok", "?", "🙂", "x" * 50_000, "我的订单号是7731。" * 500], ids=len
)
def test_any_text_gives_a_summary_of_bounded_length(content):
    summary = summarize(turns([("user", content)]))
    assert summary.startswith(f"user: {content[:10]}")
    assert len(summary) <= 3000


def test_an_overview_stays_short_and_keeps_what_matters_from_the_start():
    overview = summarize(turns(CONSULTATION))
    for n in range(20):
        chat = f"client: The weather was {'rather ' * n}dull.\nattorney: It often is."
        overview = fold(overview, [Entry(id="s", kind="summary", at=0, content=chat)])
    assert len(overview) <= 1200
    assert "client: Norvane let me go on March 4." in overview
    assert overview.count("It often is.") <= 1
