"""The page with a real model. `.ci/real-model` runs these on a small one, so they ask little."""

import os

import pytest
from playwright.sync_api import expect

from memory_plugins import OpenAIChat, Policy
from tests.web.support import bubbles, cards, dialog, only_user, press, write

URL = os.environ.get("MEMORY_PLUGINS_TEST_BASE_URL")
pytestmark = pytest.mark.skipif(
    not URL, reason="set MEMORY_PLUGINS_TEST_BASE_URL to a model's server, or run .ci/real-model"
)

STORY = "Write a story of 1,000 words about a lighthouse."
SLOW = {"timeout": 300_000}


@pytest.fixture
def serve_model(serve):
    def serve_model(extract_facts=False, **options):
        name = os.environ.get("MEMORY_PLUGINS_TEST_MODEL", "default")
        options = {"timeout": 600, "extra_body": {"temperature": 0}, **options}
        site = serve(model=OpenAIChat(name, base_url=URL, **options))
        site.store.set_policy(Policy(extract_facts=extract_facts))
        return site

    return serve_model


def last_turn(site):
    return only_user(site).records(kinds=["turn"])[-1]


def test_a_reply_streams_in_pieces_and_is_stored_whole(serve_model):
    events = serve_model().caller(timeout=600).say("Say hello in one short sentence.")
    pieces = [event["text"] for event in events if event["event"] == "text"]
    assert len(pieces) > 1
    assert events[-1]["record"]["content"] == "".join(pieces).strip()
    assert not events[-1]["record"]["cut_off"]


def test_a_reply_at_the_token_limit_is_marked_and_tried_again(serve_model, visit):
    site = serve_model(max_tokens=6)
    page = visit(site)
    write(page, STORY)
    expect(page.locator("#messages .theirs")).to_contain_text("Cut off", **SLOW)
    first = last_turn(site)
    press(page, "Try again")
    expect(page.get_by_role("button", name="Try again")).to_be_visible(**SLOW)
    assert first.cut_off
    assert only_user(site).get(first.id).superseded_by == last_turn(site).id


def test_stop_keeps_the_start_of_a_reply(serve_model, visit):
    site = serve_model()
    page = visit(site)
    write(page, STORY)
    expect(page.locator("#draft .markdown")).to_be_visible(**SLOW)
    press(page, "Stop")
    expect(page.locator("#messages .theirs")).to_contain_text("Cut off")
    assert last_turn(site).cut_off
    assert len(last_turn(site).content.split()) < 100


def test_a_correction_made_in_chat_is_edited_restored_and_forgotten(serve_model, visit, clock):
    site = serve_model(extract_facts=True)
    page = visit(site)
    expect(page.locator("#learning")).to_have_text("Up to date")
    visitor = site.caller(page.evaluate("localStorage['memory-plugins.visitor']"))
    visitor.ok("POST", "facts", {"content": "User lives in Oslo"})
    clock.advance(days=1)
    write(page, "I changed cities and live in Lisbon now.")
    expect(bubbles(page)).to_have_count(2, **SLOW)
    assert site.store.flush().failed == []
    expect(cards(page, "fact")).to_contain_text(["Lisbon"])
    expect(page.locator("#fact-list")).not_to_contain_text("Oslo")

    cards(page, "fact").filter(has_text="Lisbon").first.click()
    page.get_by_role("textbox", name="Text").fill("User lives in Porto")
    press(page, "Save")
    # The question comes only if the model's reply happened to repeat the fact.
    question, edited = dialog(page, "Save this edit?"), cards(page, "fact").filter(has_text="Porto")
    expect(question.or_(edited)).to_be_visible()
    if question.is_visible():
        press(question, "Save")
    expect(page.locator("#profile")).to_contain_text("Porto")

    versions = page.get_by_role("list", name="Earlier versions").get_by_role("listitem")
    press(versions.filter(has_text="Oslo"), "Restore")
    expect(page.locator("#profile")).to_contain_text("Oslo")
    expect(page.locator("#profile")).not_to_contain_text("Porto")

    press(page, "Forget")
    press(dialog(page, "Forget this fact?"), "Forget")
    expect(page.get_by_role("dialog")).to_have_count(0)
    site.store.flush()
    facts = only_user(site).records(kinds=["fact"], include_superseded=True)
    assert [fact for fact in facts if "Oslo" in fact.content or "Porto" in fact.content] == []
