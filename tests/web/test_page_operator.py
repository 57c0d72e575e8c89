"""The operator's view in a browser, and the page of the API."""

import pytest
from playwright.sync_api import expect

from memory_plugins import OpenAIEmbedder
from memory_plugins._cli import main
from tests.web.support import ORDER, bubbles, cards, dialog, look_again, press, text_box


def test_an_edit_or_a_deletion_says_that_the_analysis_goes(common, visit):
    ida = common.store.user("ida")
    ida.add_turn("user", "Good morning", session_id="s1")
    ida.analyze("s1")
    page = visit(common, "inspect#user=ida")
    cards(page, "turn").click()
    press(page, "Forget")
    expect(dialog(page, "Forget this turn?")).to_contain_text("analysis of the conversation")
    press(page, "Cancel")
    text_box(page).fill("Good evening")
    press(page, "Save")
    expect(dialog(page, "Save this edit?")).to_contain_text("analysis of the conversation")
    press(dialog(page, "Save this edit?"), "Save")
    expect(bubbles(page)).to_have_text(["Good evening"])
    assert common.store.analyses(user_id="ida") == []


def test_the_command_rates_a_conversation_again_once_it_has_grown(serve, visit, llm_server, folder):
    def analyze():
        arguments = [
            "analyze",
            "--store",
            str(folder),
            "--model",
            "m",
            "--base-url",
            llm_server.url,
        ]
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--embedder", "hashed", "--embedder-url", llm_server.url])

    site = serve(inspect=True, embedder=OpenAIEmbedder("hashed", base_url=llm_server.url))
    site.store.user("jane").add_turn("user", ORDER, session_id="s1")
    analyze()
    page = visit(site, "inspect")
    expect(page.locator("#analyses .rating")).to_have_text("2 of 5")
    site.store.user("jane").add_turn("user", "Now I am furious", session_id="s1")
    analyze()
    look_again(page)
    expect(page.locator("#analyses .rating")).to_have_text("5 of 5")
    calls = len(llm_server.requests)
    analyze()
    assert len(llm_server.requests) == calls


def test_forgetting_a_user_who_does_not_exist_says_so(common, visit):
    page = visit(common, "inspect#user=nobody")
    press(page, "Forget user")
    press(page, "Delete everything")
    expect(page.locator("#toast")).to_contain_text("No such user")


def test_the_references_examples_share_one_memory(common, visit):
    page = visit(common, "docs")
    for route in ("facts", "recall"):
        block = page.locator(".opblock", has=page.locator(f'[data-path="/api/v1/{route}"]'))
        block.locator("[data-path]").click()
        press(block, "Try it out")
        press(block, "Execute")
        expect(block.locator(".live-responses-table")).to_contain_text("User keeps bees")


def test_forgetting_a_shared_fact_warns_that_every_user_loses_it(common, visit):
    common.store.shared("team").remember("Refunds take five days")
    page = visit(common, "inspect#shared=team")
    cards(page, "fact").click()
    press(page, "Forget")
    expect(dialog(page, "Forget this fact?")).to_contain_text("every user loses it")


def test_the_second_of_two_operators_is_told_of_the_firsts_edit(common, visit):
    fact = common.store.user("otto").remember("Keeps bees")
    first, second = (visit(common, "inspect#user=otto") for _ in range(2))
    for page, content in {first: "Keeps hens", second: "Keeps goats"}.items():
        cards(page, "fact").click()
        text_box(page).fill(content)
    press(first, "Save")
    expect(cards(first, "fact")).to_have_text(["Keeps hens"])
    press(second, "Save")
    expect(second.get_by_role("dialog").get_by_role("alert")).to_contain_text("Keeps hens")
    expect(text_box(second)).to_have_value("Keeps goats")
    assert common.store.user("otto").get(fact.id).content == "Keeps hens"


def test_a_hit_among_all_users_leads_to_its_conversation_and_its_ids_are_copied(common, visit):
    user = common.store.user("una & co")
    turn = user.add_turn("user", "My trombone arrived dented", session_id="ticket 7")
    user.add_turn("user", "Hello again", session_id="later")
    page = visit(common, "inspect", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("searchbox", name="Search all users").fill("trombone")
    hit = page.locator("#hits li").first
    hit.get_by_role("link").click()
    expect(bubbles(page)).to_have_text([turn.content])
    for label, id in {"user id": user.user_id, "record id": turn.id}.items():
        hit.get_by_role("button", name=label).click()
        expect(page.locator("#toast")).to_contain_text(label)
        assert page.evaluate("navigator.clipboard.readText()") == id
