"""The memory panel in a browser: editing a record, searching, and choosing the profile."""

import json
import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from memory_plugins import Turn
from tests.web.support import cards, dialog, look_again, press, support_agent, text_box


def test_a_facts_last_day_is_changed_and_removed(me):
    fact = me.memory.remember("User is away", valid_until=datetime(2090, 3, 10, 15, tzinfo=UTC))
    page = me.open(timezone_id="Asia/Tokyo", locale="en-GB")
    cards(page, "fact").click()
    expect(page.get_by_label("True until")).to_have_value("2090-03-10")
    page.get_by_label("True until").fill("2090-04-01")
    press(page, "Save")
    expect(page.locator("#fact-list")).to_contain_text("Until 1 Apr 2090")
    assert me.memory.get(fact.id).valid_until == datetime(2090, 4, 1, 15, tzinfo=UTC)
    text_box(page).fill("User has moved")
    press(page, "No end")
    press(page, "Save")
    expect(cards(page, "fact")).to_have_text(["User has moved"])
    assert me.memory.get(fact.id).valid_until is None


def learn(common, me, said, fact, **fields):
    facts = json.dumps({"facts": [{"said": said, "text": fact, **fields}]})
    common.model.script(support_agent(facts=facts, replaces="yes"))
    me.memory.add_turn("user", said)
    common.store.flush()


def test_an_edit_of_a_fact_that_the_model_just_replaced_says_so_and_then_wins(common, me):
    learn(common, me, "I live in Oslo", "User lives in Oslo")
    me.memory.update(me.memory.records(kinds=["fact"])[0].id, "User lives in Oslo East")
    page = me.open()
    cards(page, "fact").click()
    text_box(page).fill("User lives in Narvik")
    learn(common, me, "I live in Bergen now", "User lives in Bergen", replaces=[0])
    look_again(page)
    expect(cards(page, "fact")).to_have_text(["User lives in Bergen"])
    expect(text_box(page)).to_have_value("User lives in Narvik")
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("lives in Bergen")
    press(page, "Save")
    expect(cards(page, "fact")).to_have_text(["User lives in Narvik"])
    versions = page.get_by_role("list", name="Earlier versions").locator(".words")
    expect(versions).to_have_text([f"User lives in {c}" for c in ("Bergen", "Oslo East", "Oslo")])


def test_a_search_shows_its_best_match_and_goes_on_to_its_last(me):
    then = datetime.now(UTC) - timedelta(days=1)
    long = "Nothing to see here. " * 40 + "The spare blue kayak is in shed nine."
    turns = [Turn(role="user", content=long, at=then)]
    turns += [Turn(role="user", content=f"A kayak, {n} of them, in blue") for n in range(210)]
    turns += [Turn(role="user", content=f"Tea number {n}", session_id="tea") for n in range(400)]
    me.memory.add_turns(turns, learn=False)
    for n in range(12):
        me.memory.remember(f"Kayak {n} is blue")
    page = me.open()
    cards(page, "turn").last.scroll_into_view_if_needed()
    page.get_by_role("searchbox").fill("blue kayak")
    expect(page.locator(".card.best mark")).to_have_text("blue kayak")
    expect(page.locator(".card.best mark")).to_be_in_viewport()
    for count in (100, 150, 200):
        page.locator("#turn-more").click()
        expect(cards(page, "turn")).to_have_count(count)


def test_a_half_typed_edit_is_neither_saved_nor_lost_by_a_pin_or_by_back(me):
    fact = me.memory.remember("User keeps bees")
    page = me.open("#conversation=one")
    page.goto(page.url.replace("one", "two"))
    cards(page, "fact").click()
    text_box(page).fill("User keeps be")
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    page.go_back()
    press(page, "Keep editing")
    expect(text_box(page)).to_have_value("User keeps be")
    assert (me.memory.get(fact.id).content, me.memory.versions(fact.id)) == ("User keeps bees", [])


def test_the_focus_stays_in_the_panel_after_each_dialog(me):
    for content in ("User keeps bees", "User drives a van"):
        me.memory.remember(content)
    page = me.open()
    buttons = page.locator("#fact-list button")
    buttons.first.click()
    press(page, "Forget")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Forget", exact=True)).to_be_focused()
    text_box(page).fill("User drives a bus")
    press(page, "Save")
    expect(text_box(page)).to_be_focused()
    press(page, "Forget")
    press(dialog(page, "Forget this fact?"), "Forget")
    expect(buttons).to_have_count(1)
    expect(page.locator("#fact-group :focus")).to_have_count(1)


def test_a_person_sees_what_was_read_and_chooses_the_profiles_lines(me):
    allergy, request = "I am allergic to peanuts.", "Always answer in French."
    me.memory.add_turn("user", f"{allergy} {request}")
    page = me.open()
    lines = page.locator("#profile-list li")
    expect(page.locator("#turn-list .badge")).to_have_text(["Health", "Request"])
    press(lines.filter(has_text="French"), "Take out")
    expect(lines.locator(".text")).to_have_text([allergy])
    assert "French" not in me.memory.profile().text

    cards(page, "turn").click()
    read = page.get_by_role("list", name="What the reader took").get_by_role("listitem")
    expect(read.locator(".meta")).to_have_text(["Health · in the profile", "Request"])
    press(read.last, "Put in")
    expect(lines.filter(has_text="French")).to_contain_text("Standing request")
    press(page, "Close")

    page.get_by_label("A line for the profile").fill("Call me Ann")
    press(page, "Add to the profile")
    expect(lines).to_have_count(3)
    assert re.search("peanuts(?s:.*)Call me Ann", me.memory.profile().text)
