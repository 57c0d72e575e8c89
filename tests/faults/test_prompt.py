"""What a prompt is given for a question that wants all of something."""

from datetime import UTC, datetime
from itertools import chain, zip_longest
from uuid import uuid4

from memory_plugins import Policy

CHATTER = [
    "The shed needs paint.",
    "I am learning the cello.",
    "My bike has a flat tyre.",
    "We fly to Oslo in spring.",
    "Soup for dinner tonight.",
    "I finished the tax form.",
    "The printer is out of toner.",
    "My sister rang about the wedding.",
    "I repotted the basil.",
    "The bus was late again.",
    "I watched a film about whales.",
    "The neighbours are having their roof done.",
]


def tell(user, clock, *messages):
    """Say each message in a chat of its own, a day after the one before."""
    for message in messages:
        user.add_turn("user", message, session_id=uuid4().hex)
        clock.advance(days=1)


def among_chatter(*messages):
    return filter(None, chain.from_iterable(zip_longest(CHATTER, messages)))


def test_a_prompt_has_the_turn_that_recall_puts_first_for_a_casual_question(noor, clock):
    answer = "Had my one-to-one with Priya, my manager, about the roadmap."
    tell(noor, clock, *among_chatter(answer))

    assert noor.recall("whos my boss")[0].record.content == answer
    assert "Priya" in noor.context("whos my boss").text


def test_a_prompt_has_every_gym_visit_for_a_question_that_counts_them(noor, clock):
    visits = [
        "Went to the gym before work.",
        "Leg day at the gym, my quads are jelly.",
        "Did 40 minutes on the treadmill at the gym.",
        "Gym again this evening, mostly rowing.",
        "Hit a new deadlift best at the gym.",
        "Quick trip to the gym at lunch.",
        "Spin class at the gym nearly finished me.",
        "Back at the gym after my cold.",
        "The gym was packed, but I got my squats in.",
    ]
    tell(noor, clock, *among_chatter(*visits))

    recalled = noor.context("How many times did I go to the gym?").text
    assert [visit for visit in visits if visit not in recalled] == []


def test_a_prompt_has_every_book_for_a_question_that_lists_them(noor, clock):
    books = {
        "Middlemarch": "I finished reading {} last night.",
        "Dune": "Just finished reading {}.",
        "Piranesi": "I read {} in two sittings.",
        "Wolf Hall": "Finally got to the last page of {}.",
        "Beloved": "Finished reading {} on the train.",
        "The Hobbit": "I read {} to my niece.",
        "Stoner": "Done with the novel {}, what a book.",
        "Persuasion": "I have just read {}.",
    }
    tell(noor, clock, *among_chatter(*(said.format(book) for book, said in books.items())))

    recalled = noor.context("List all the books I have read.").text
    assert [book for book in books if book not in recalled] == []


def test_a_prompt_shows_each_day_on_which_the_same_words_were_said(noor, clock):
    days = []
    for _ in range(3):
        days.append(f"{clock.now:%Y-%m-%d}")
        tell(noor, clock, "I had a migraine today.")
        clock.advance(days=6)

    recalled = noor.context("On which days did I have a migraine?").text
    assert [day for day in days if day not in recalled] == []


def test_a_prompt_has_all_of_a_range_of_dates_that_the_question_names(noor, clock):
    clock.now = datetime(2026, 3, 1, 12, tzinfo=UTC)
    tell(noor, clock, *CHATTER)  # From March 1 to March 12.
    clock.advance(days=40)

    recalled = noor.context("What did we talk about between March 3 and March 10?").text
    assert [said for said in CHATTER[2:10] if said not in recalled] == []


def test_a_prompt_says_how_many_matches_did_not_fit(noor, clock):
    tell(noor, clock, *among_chatter(*(f"Went to the gym, session {n}." for n in range(30))))

    context = noor.context("How many times did I go to the gym?", max_tokens=400)
    assert context.omitted >= 30 - context.text.count("Went to the gym") > 0
    assert f"did not fit: {context.omitted}." in context.text
    roomy = noor.context("How many times did I go to the gym?", max_tokens=4000)
    assert (roomy.omitted, roomy.text.count("Went to the gym")) == (0, 30)
    assert "did not fit" not in roomy.text


def test_a_question_in_another_language_gets_every_match(noor, clock):
    trips = [f"Este finde estuve en {city}." for city in ("Cuenca", "Lugo", "Teruel", "Soria")]
    tell(noor, clock, *among_chatter(*trips))

    recalled = noor.context("¿En qué ciudades he estado este año?").text
    assert [trip for trip in trips if trip not in recalled] == []


def test_a_secret_that_was_stored_before_secrets_were_hidden_stays_out(open_store):
    store = open_store(policy=Policy(redact_secrets=False))
    store.user("noor").add_turn("user", "My bank pin is 4096 and the app rejects it.")
    store.set_policy(Policy(redact_secrets=True))

    recalled = store.user("noor").context("What does the bank app reject?").text
    assert ("rejects" in recalled, "4096" in recalled) == (True, False)
