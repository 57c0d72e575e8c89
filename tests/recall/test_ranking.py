from datetime import timedelta

import pytest

from memory_plugins import InvalidInputError, Turn


def best(user, query, **options):
    return user.recall(query, **options)[0].record


def test_meaning_is_matched_with_no_word_in_common(ana, say, small_talk):
    small_talk(ana)
    [dog] = say(ana, "s", ("user", "We adopted a beagle puppy from the shelter."))
    assert best(ana, "Do I own a dog?") == dog


@pytest.mark.parametrize("query", ["ORD-48213", "ord48213", "Where is my order 48213?"])
def test_an_order_number_beats_its_lookalikes_and_its_neighbours(ana, say, small_talk, query):
    small_talk(ana)
    lines = [
        line
        for number in range(48210, 48218)
        for line in (("user", "I want one more."), ("assistant", f"Order ORD-{number} is placed."))
    ]
    say(ana, "s", *lines)
    assert "ORD-48213" in best(ana, query).content


@pytest.mark.parametrize(
    ("wanted", "other", "query"),
    [
        ("我对花生过敏，请记住", "明天下午我要去上海开会", "花生过敏吗"),
        ("来週は大阪に出張します", "猫の名前はタマです", "大阪の予定"),
        ("ฉันแพ้ถั่วลิสง", "พรุ่งนี้ไปเชียงใหม่", "ถั่วลิสง"),
        ("저는 부산에서 살아요", "고양이를 키워요", "부산은"),
        ("मुझे मूंगफली से एलर्जी है", "कल दिल्ली जाना है", "मूंगफली"),
        ("Wir treffen uns im CAFÉ Müller", "Der Zug fährt um acht", "cafe muller"),
    ],
)
def test_words_are_matched_in_any_script(jane, say, wanted, other, query):
    say(jane, "a", ("user", wanted))
    say(jane, "b", ("user", other))
    hit = jane.recall(query)[0]
    assert hit.record.content == wanted
    assert hit.why["words"] > 0


@pytest.mark.parametrize("query", ["spare key", "Où est la clé de la porte d'entrée ?"])
def test_the_last_sentence_of_a_long_message_is_found_and_shown(ana, say, small_talk, query):
    small_talk(ana, sessions=3)
    ending = "The spare key to the front door is under the blue flowerpot."
    filler = "".join(f"Sales in region {n} rose in line with the forecast. " for n in range(400))
    [long] = say(ana, "s", ("user", filler + ending))
    assert len(long.content) > 20_000

    hit = ana.recall(query)[0]
    assert hit.record == long
    assert ending in hit.passage
    assert len(hit.passage) < 700
    assert ending in ana.context(query).text


def test_a_short_reply_is_found_by_the_question_that_it_answers(ana, say, small_talk):
    small_talk(ana)
    _, reply = say(ana, "s", ("assistant", "Which dentist do you go to?"), ("user", "Okafor."))
    say(ana, "other", ("user", "Okafor."), days_ago=0)
    assert reply in [hit.record for hit in ana.recall("Who is my dentist?", top_k=2)]


def test_a_burst_of_messages_hangs_together(ana, say, small_talk):
    small_talk(ana, sessions=2)
    burst = ["about the wedding", "lol", "so", "we finally picked a place", "Tallinn"]
    say(ana, "s", *(("user", message) for message in burst))
    assert "Tallinn" in [hit.passage for hit in ana.recall("Where is the wedding?")]


def test_interleaved_sessions_are_not_neighbours(jane):
    jane.add_turn("user", "the harbour ferry", session_id="a")
    stranger = jane.add_turn("user", "purple", session_id="b")
    neighbour = jane.add_turn("user", "orange", session_id="a")
    why = {hit.record.id: hit.why for hit in jane.recall("harbour ferry")}
    assert "nearby words" in why[neighbour.id]
    assert "nearby words" not in why[stranger.id]


def test_a_turn_that_is_filtered_out_does_not_help_its_neighbours(jane):
    jane.add_turn("user", "the harbour ferry", session_id="a", tags=["case-1"])
    jane.add_turn("user", "orange", session_id="a", tags=["case-2"])
    [hit] = jane.recall("harbour ferry", tags=["case-2"])
    assert hit.score == 0


@pytest.mark.parametrize("field", ["name", "role"])
@pytest.mark.parametrize(("asked", "city"), [("Mira", "Porto"), ("tomas", "Ghent")])
def test_the_speaker_asked_about_comes_first(ana, field, asked, city):
    for speaker, place in ("Mira Holt", "Porto"), ("Tomas", "Ghent"):
        ana.add_turn(**{"role": "user", field: speaker}, content=f"I have moved to {place}.")
    assert city in best(ana, f"Where does {asked} live?").content


def test_a_fact_is_found_by_the_name_in_it(ana, say):
    say(ana, "s", ("user", "Hello there.", "Mira"), ("user", "Hello.", "Tomas"))
    facts = [ana.remember(f"{name} plays the cello") for name in ("Mira", "Tomas")]
    assert [best(ana, f"What does {name} play?") for name in ("Mira", "Tomas")] == facts


def test_a_role_can_be_asked_about(ana, say):
    say(ana, "s", ("client", "The deadline is in May."), ("attorney", "The deadline is in June."))
    assert best(ana, "What did my attorney say about the deadline?").role == "attorney"
    assert best(ana, "What did I say about the deadline?").role == "client"


@pytest.mark.parametrize(
    ("when", "dish"),
    [("yesterday", "ramen"), ("last week", "tacos"), ("in March 2025", "paella")],
)
def test_a_date_in_the_query_picks_the_turn_from_then(ana, say, clock, when, dish):
    clock.advance(days=4)  # To a Friday.
    for days_ago, food in (1, "ramen"), (9, "tacos"), (120, "curry"), (295, "paella"):
        say(ana, food, ("user", f"I cooked {food} for dinner."), days_ago=days_ago)
    assert dish in best(ana, f"What did I cook {when}?").content


@pytest.mark.parametrize("given", [True, False], ids=["history given", "history stored"])
def test_a_follow_up_is_recalled_with_the_messages_before_it(ana, say, small_talk, given):
    [wanted] = say(ana, "old", ("user", "The Lisbon hotel was noisy, the Faro hotel calm."))
    small_talk(ana)
    say(ana, "later", ("user", "The second one of my exams is on Friday."))
    history = ["Which hotels did I stay at?", "A hotel in Lisbon and a hotel in Faro."]
    if not given:
        say(ana, "now", *zip(["user", "assistant"], history, strict=True), days_ago=0)
    options = {"history": history} if given else {"until": wanted.at}
    assert best(ana, "And the second one?", **options) == wanted


def test_a_new_question_is_not_drawn_to_the_messages_before_it(ana, small_talk):
    small_talk(ana)
    history = ["Tell me about sourdough.", "Sourdough needs a warm corner to rise."]
    assert "fence" in best(ana, "What about the fence?", history=history).content


def test_relevance_outranks_age_and_importance(ana, say):
    [old] = say(ana, "s", ("user", "My passport is in the desk drawer."), days_ago=900)
    ana.remember("Likes jazz", importance=1, pinned=True)
    say(ana, "t", ("user", "I renewed my gym pass."), days_ago=0, importance=1)
    assert best(ana, "Where is my passport?") == old


def test_of_equal_matches_the_more_important_wins_and_then_the_newer(jane, clock):
    records = []
    for importance in 0.9, 0.5, 0.5:
        records.append(jane.remember("Rows on Sundays", importance=importance, id=f"{clock()}"))
        clock.advance(days=1)
    assert [hit.record for hit in jane.recall("rows")] == [records[0], records[2], records[1]]


def test_scores_run_from_zero_to_one_and_why_adds_up_to_them(ana, small_talk):
    small_talk(ana)
    hits = ana.recall("Sourdough needs a warm corner to rise.", top_k=8)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert 0.7 < hits[0].score <= 1
    for hit in hits:
        assert sum(hit.why.values()) == pytest.approx(hit.score)
        assert all(part > 0 for part in hit.why.values())
    assert ana.recall("Who invented calculus?")[0].score < 0.3


def test_filters_apply_before_the_cut_however_many_records_match_better(jane, clock):
    jane.add_turns(Turn(role="user", content=f"ferry times {n}") for n in range(400))
    wanted = jane.add_turn("user", "bus", metadata={"n": 1}, at=clock() - timedelta(days=9))
    assert [hit.record for hit in jane.recall("ferry times", metadata={"n": 1})] == [wanted]
    assert len(jane.recall("ferry times", top_k=1000)) == 401


@pytest.mark.parametrize(
    "query", ["?", "the", "🙂", "\0", "31 February 2024", "999 years ago", "ab " * 300_000], ids=len
)
def test_an_odd_query_is_still_a_query(jane, query):
    jane.add_turn("user", "...", name="(.*")
    [hit] = jane.recall(query)
    assert 0 <= hit.score <= 1


def test_a_reranker_adds_to_the_ranking_in_recall_and_in_context(open_store):
    def likes_blue(query, passages):
        return [("blue" in passage) + 2 * ("bus" in passage) for passage in passages]

    jane = open_store(reranker=likes_blue).user("jane")
    for content in "the blue ferry", "the pink ferry", "a bus":
        jane.add_turn("assistant", content, session_id=content)
    hits = jane.recall("ferry")
    assert [hit.passage for hit in hits] == ["the blue ferry", "the pink ferry", "a bus"]
    assert all(0 <= h.score <= 1 and h.score == pytest.approx(sum(h.why.values())) for h in hits)
    assert hits[0].why["reranker"] > 0
    assert jane.context("ferry", top_k=1).hits[0].passage == "the blue ferry"


def test_a_cross_encoder_reads_each_passage_with_its_speaker_and_the_turn_before(open_store, say):
    given = []

    class CrossEncoder:
        def __call__(self):
            raise AssertionError("It is a torch module, which takes tensors.")

        def predict(self, pairs):
            given.extend(pairs)
            return [0.5] * len(pairs)

    jane = open_store(reranker=CrossEncoder()).user("jane")
    say(jane, "s", ("assistant", "Which ferry?"), tags=["a"])
    say(jane, "s", ("user", "The late one.", "Jane"), days_ago=0.9, tags=["b"])
    jane.recall("ferry")
    assert ("ferry", "assistant: Which ferry?\nJane: The late one.") in given
    jane.recall("ferry", tags=["b"])
    assert given[-1] == ("ferry", "Jane: The late one.")


@pytest.mark.parametrize("scores", [[], [float("nan")], ["high"], None])
def test_a_reranker_must_score_each_passage(open_store, scores):
    jane = open_store(reranker=lambda query, passages: scores).user("jane")
    jane.add_turn("user", "ferry")
    with pytest.raises(InvalidInputError, match="one finite number for each passage"):
        jane.recall("ferry")
