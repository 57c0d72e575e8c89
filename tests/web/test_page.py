import json
import re

from playwright.sync_api import expect

from tests.support.openai_server import Refusal
from tests.web.support import (
    ORDER,
    ORDER_FACT,
    REFUNDS,
    REFUNDS_FACT,
    REPLY,
    TOKEN,
    bubbles,
    cards,
    dialog,
    press,
    prompts,
    send,
    support_agent,
)

MARKUP = '<script>window.ran = 1</script><img src="x" onerror="window.ran = 1"> &amp; **bold**'


def test_facts_appear_outlive_a_reload_and_serve_a_new_conversation(serve, visit, llm_server):
    page = visit(serve(background=True))
    expect(page.locator("#model")).to_have_text("scripted-model")
    press(page, ORDER)
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])
    expect(bubbles(page)).to_have_text([ORDER, REPLY])
    send(page, REFUNDS)
    expect(cards(page, "fact")).to_have_text([REFUNDS_FACT, ORDER_FACT])

    page.reload()
    expect(bubbles(page)).to_have_text([ORDER, REPLY, REFUNDS, REPLY])

    press(page, "New conversation")
    expect(bubbles(page)).to_have_count(0)
    expect(cards(page, "summary")).to_have_text(["A scripted summary."])
    send(page, "What do you know about my order?")
    assert REFUNDS_FACT in prompts(llm_server)[-1][-1]["content"]
    page.locator(".used summary").click()
    expect(page.locator(".used .card", has_text=ORDER_FACT)).to_contain_text("Always given")
    expect(page.locator(".used")).not_to_contain_text(re.compile(r"\d\.\d\d"))


def test_chat_and_memory_outlive_a_restart_of_browser_and_server(serve, visit):
    site = serve(background=True)
    page = visit(site)
    send(page, ORDER)
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])
    profile = page.context.storage_state()
    site.stop()
    expect(page.locator("#failures")).to_contain_text("cannot be reached")
    send(page, REFUNDS, bubbles_added=0)
    expect(page.locator("#toast")).to_contain_text("cannot be reached")
    expect(page.locator("#message")).to_have_value(REFUNDS)

    page = visit(serve(port=site.port), storage_state=profile)
    expect(bubbles(page)).to_have_text([ORDER, REPLY])
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])


def test_a_fact_shows_its_source_and_is_edited_pinned_restored_and_forgotten(serve, visit):
    page = visit(serve(background=True))
    send(page, ORDER)
    cards(page, "fact").click()
    expect(page.get_by_role("list", name="Came from")).to_contain_text(ORDER)
    page.get_by_role("textbox", name="Text").fill("Order #123 has arrived")
    press(page, "Save")
    expect(cards(page, "fact")).to_have_text(["Order #123 has arrived"])
    expect(page.get_by_role("list", name="Earlier versions")).to_contain_text(ORDER_FACT)
    press(page, "Pin")
    expect(page.locator("#fact-list")).to_contain_text("Pinned")
    press(page, "Restore")
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])
    press(page, "Forget")
    press(dialog(page, "Forget this fact?"), "Forget")
    expect(cards(page, "fact")).to_have_count(0)
    expect(bubbles(page)).to_have_text(["My […]", REPLY])


def test_two_visitors_are_apart_and_reset_deletes_only_one(serve, visit):
    site = serve(background=True)
    ann, bob = visit(site), visit(site)
    send(ann, ORDER)
    send(bob, REFUNDS)
    expect(cards(ann, "fact")).to_have_text([ORDER_FACT])
    expect(cards(bob, "fact")).to_have_text([REFUNDS_FACT])

    press(ann, "Reset")
    expect(ann.get_by_role("dialog")).to_contain_text("cannot be undone")
    press(ann, "Cancel")
    assert len(site.store.users()) == 2
    press(ann, "Reset")
    press(ann, "Delete everything")
    expect(ann.locator(".card, .bubble")).to_have_count(0)
    assert len(site.store.users()) == 1
    assert REPLY not in ann.content()

    bob.reload()
    expect(bubbles(bob)).to_have_text([REFUNDS, REPLY])
    expect(cards(bob, "fact")).to_have_text([REFUNDS_FACT])


def test_markup_stays_text_everywhere_even_without_the_security_policy(serve, visit, llm_server):
    analysis = json.dumps({"summary": MARKUP, "topic": MARKUP})
    llm_server.script(support_agent(chat=MARKUP, analysis=analysis))
    site = serve(inspect=True)
    page = visit(site, bypass_csp=True)
    send(page, MARKUP)
    expect(bubbles(page)).to_have_text([MARKUP, MARKUP.replace("&amp; **bold**", "& bold")])
    expect(cards(page, "turn")).to_have_text([MARKUP, MARKUP])
    press(page, "Analyse")
    expect(page.locator("dialog .lead")).to_have_text(MARKUP)

    user = site.store.user(MARKUP)
    user.add_turn(MARKUP, MARKUP, name=MARKUP, session_id=MARKUP, tags=[MARKUP])
    operator = visit(site, "inspect", bypass_csp=True)
    operator.locator("#users").get_by_role("link", name=MARKUP).click()
    cards(operator, "turn").click()
    expect(operator.get_by_role("textbox", name="Text")).to_have_value(MARKUP)
    for one in (page, operator):
        assert one.locator("body script, img[onerror]").count() == 0
        assert one.evaluate("window.ran") is None


def test_failures_of_the_model_are_shown_and_the_message_is_retried(site, visit, llm_server):
    llm_server.script(Refusal(429))
    page = visit(site)
    send(page, ORDER, bubbles_added=1)
    expect(page.locator("#draft")).to_contain_text("rate limited")
    site.store.flush()
    expect(page.locator("#failures")).to_contain_text("rate limited")
    llm_server.script(support_agent())
    press(page, "Try again")
    expect(bubbles(page)).to_have_text([ORDER, REPLY])


def test_with_no_model_the_page_says_so_and_shows_what_it_would_recall(serve, visit):
    page = visit(serve(model=False))
    expect(page.get_by_text("Replies and facts need a model")).to_be_visible()
    send(page, ORDER, bubbles_added=1)
    send(page, "Is my order still delayed?", bubbles_added=1)
    expect(page.locator("#draft .card .text")).to_have_text([ORDER])
    press(page, "New conversation")
    expect(cards(page, "summary")).to_contain_text(["#123"])


def test_search_and_both_sliders_change_the_panel(serve, visit):
    page = visit(serve(background=True))
    send(page, ORDER)
    send(page, REFUNDS)
    expect(cards(page, "fact")).to_have_count(2)
    page.get_by_role("searchbox").fill("refunds")
    expect(cards(page, "fact")).to_have_text([REFUNDS_FACT])
    expect(cards(page, "turn")).to_have_text([REFUNDS])
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Look ahead").fill("7")
    expect(page.locator("#turn-list .meter")).to_contain_text(["0.15"] * 4)
    expect(page.locator("#fact-list .meter")).to_contain_text(["0.85"] * 2)
    expect(page.locator("#legend")).to_contain_text("turn 0.15")
    page.get_by_label("Minimum importance").fill("0.2")
    expect(cards(page, "turn")).to_have_count(0)
    expect(cards(page, "fact")).to_have_count(2)


def test_an_operator_gives_the_token_and_finds_the_frustrated_conversation(serve, visit):
    site = serve(inspect=True, token=TOKEN)
    site.store.user("calm").add_turn("client", ORDER, session_id="s1")
    site.store.user("calm").analyze("s1")
    site.store.user("jane").add_turn("client", "I am furious", session_id="s1")
    site.store.user("jane").add_turn("client", "Thank you", session_id="s2")
    page = visit(site, "inspect")
    page.get_by_label("The token that").fill("wrong")
    press(page, "Continue")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    expect(page.get_by_label("The token that")).to_have_value("wrong")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    page.get_by_label("The token that").fill(f" {TOKEN} ")
    press(page, "Continue")

    page.locator("#users").get_by_role("link", name="jane").click()
    expect(bubbles(page)).to_have_text(["Thank you"])
    page.get_by_role("combobox", name="Conversation").select_option("s1")
    expect(bubbles(page)).to_have_text(["I am furious"])
    press(page, "Analyse")
    expect(page.get_by_role("dialog")).to_contain_text("5 of 5")
    press(page, "Close")
    expect(page.locator("#analyses bdi")).to_have_text(["jane", "calm"])
    page.locator("#analyses a").last.click()
    expect(bubbles(page)).to_have_text([ORDER])


def test_a_phone_shows_one_pane_at_a_time_and_never_scrolls_sideways(site, visit):
    page = visit(site, viewport={"width": 320, "height": 640})
    send(page, "w" * 300)
    overflow = "[...document.querySelectorAll('html, .scroll, .bar')]"
    overflow += ".some((box) => box.scrollWidth > box.clientWidth)"
    expect(page.locator("#memory")).to_be_hidden()
    assert not page.evaluate(overflow)
    page.get_by_role("button", name="Memory").click()
    expect(cards(page, "turn").last).to_be_visible()
    expect(page.locator("#chat")).to_be_hidden()
    assert not page.evaluate(overflow)


def test_the_keyboard_alone_sends_a_message_and_pins_and_edits_a_fact(serve, visit):
    page = visit(serve(background=True))
    expect(page.locator("#message")).to_be_focused()
    for key in (*ORDER, "Shift+Enter", *"Why?", "Enter"):
        page.keyboard.press(key)
    expect(bubbles(page)).to_have_text([f"{ORDER}\nWhy?", REPLY])
    fact = page.locator("#fact-list button")
    expect(fact).to_be_visible()
    for _ in range(20):
        if not page.locator("#fact-list :focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Pin", exact=True)).to_be_focused()
    page.keyboard.press("Enter")
    expect(fact).to_contain_text("Pinned")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    back = []
    while not page.locator("dialog textarea:focus").count():
        page.keyboard.press("Shift+Tab")
        back.append("Tab")
    for key in ("End", "!", *back, "Tab", "Enter"):
        page.keyboard.press(key)
    expect(fact).to_contain_text(f"{ORDER_FACT}!")
    expect(page.get_by_role("list", name="Earlier versions")).to_be_visible()
    page.keyboard.press("Escape")
    expect(fact).to_be_focused()
