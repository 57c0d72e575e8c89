"""The chat in a browser: edits, regenerated replies, and what is typed but not sent."""

import re

import pytest
from playwright.sync_api import expect

from memory_plugins import OpenAIChat
from tests.support.openai_server import Raw
from tests.web.support import (
    ORDER,
    REFUNDS,
    REPLY,
    bubbles,
    cards,
    dialog,
    press,
    prompts,
    said,
    send,
    support_agent,
    write,
)

IN_S1 = "#conversation=s1"
GATEWAY = "<html><head><title>502 Bad Gateway</title></head><body><h1>nginx</h1></body></html>"


def test_a_regenerated_reply_is_given_what_was_corrected_meanwhile(common, me):
    fact = me.memory.remember("User's order goes to Oslo")
    me.client.say("Where does my order go?")
    page = me.open(IN_S1)
    for button, city in [("Regenerate", "Bergen"), ("Try again", "Narvik")]:
        if button == "Try again":
            common.model.script(support_agent(chat=""))
            send(page, "And where does my order go now?", bubbles_added=1)
        me.memory.update(fact.id, f"User's order goes to {city}")
        common.model.script(support_agent(chat=f"Answer by {button}."))
        press(page, button)
        expect(bubbles(page).last).to_have_text(f"Answer by {button}.")
        assert re.findall("Oslo|Bergen|Narvik", str(prompts(common.model)[-1])) == [city]


def test_an_edit_takes_back_its_words_from_a_reply_in_another_conversation(common, me):
    me.client.say("My locker code is 7731")
    common.model.script(support_agent(chat="Your locker code is 7731."))
    me.client.say("What is my locker code?", "s2")
    common.model.script(support_agent())
    page = me.open(IN_S1)
    press(page, "Edit")
    write(page, "My locker code is 4402")
    expect(dialog(page, "Send this edit?")).to_contain_text("Your locker code is 7731.")
    press(page.get_by_role("dialog"), "Send")
    expect(bubbles(page)).to_have_text(["My locker code is 4402", REPLY])
    assert "7731" not in str(prompts(common.model)[-1])
    assert re.findall("7731|4402", me.memory.context("What is my locker code?").text) == ["4402"]


def test_a_regenerated_reply_that_is_stopped_leaves_the_whole_one(serve, slow_model, visit):
    site = serve(model=OpenAIChat("slow-model", base_url=slow_model.url))
    slow_model.go_on.set()
    page = visit(site)
    send(page, ORDER)
    slow_model.go_on.clear()
    press(page, "Regenerate")
    expect(page.locator("#draft .bubble")).to_have_text([ORDER, "Half a"])
    press(page, "Stop")
    expect(page.locator("#draft")).to_contain_text("The reply above was kept")
    expect(page.locator(".bubble")).to_have_text([ORDER, "Half a reply."])
    assert said(site) == [ORDER, "Half a reply."]


def test_an_edit_that_failed_and_was_cancelled_is_not_applied_later(me):
    me.client.say(ORDER)
    page = me.open(IN_S1)
    press(page, "Edit")
    page.route("**/chat?*", lambda r: r.abort() if r.request.post_data else r.continue_())
    write(page, REFUNDS)
    expect(page.locator("#toast")).to_contain_text("may not have arrived")
    page.unroute_all()
    press(page, "Cancel")
    expect(page.locator("#message")).to_be_focused()
    write(page, REFUNDS)
    expect(bubbles(page)).to_have_text([ORDER, REPLY, REFUNDS, REPLY])


def test_each_used_memory_is_listed_once_with_its_passage_and_its_reason(common, me):
    filler = " ".join(f"Paragraph {n} is about nothing much at all." for n in range(60))
    me.memory.add_turn("user", f"{filler} The kayak is in shed nine.", session_id="old")
    me.memory.add_turn("user", "Always answer in French. My kayak is red.", session_id="old")
    me.memory.remember("User is called Ann", pinned=True)
    me.client.say("Which shed is the kayak in?")
    me.client.say("Thanks. Which colour is my kayak?")
    page = me.open(IN_S1)
    for n in range(2):
        used = page.locator(".used").nth(n)
        used.locator("summary").click()
        expect(used.locator(".card")).to_have_count(3)
        long = used.locator(".card", has_text="shed nine")
        expect(long).to_contain_text("the same words", ignore_case=True)
        expect(used.locator(".card", has_text="Ann")).to_contain_text("Always given")
        expect(used.locator(".card", has_text="French")).to_contain_text("Standing request")
        shown = long.locator(".text").text_content().split(" … ")
        assert all(part in str(prompts(common.model)[n]) for part in shown)


def test_what_is_typed_outlives_a_reload_and_escape_ends_an_edit(me):
    me.client.say(ORDER)
    page = me.open(IN_S1)
    box = page.locator("#message")
    box.fill("Half a thought")
    press(page, "Edit")
    box.fill("Half an edit")
    page.reload()
    expect(box).to_have_value("Half an edit")
    expect(page.locator("#editing")).to_be_visible()
    box.press("Escape")
    expect(page.locator("#editing")).to_be_hidden()
    page.reload()
    expect(box).to_have_value("Half a thought")


def test_a_web_page_from_the_models_server_is_told_in_a_sentence(common, me):
    common.model.script(Raw(GATEWAY, "text/html", status=502))
    page = me.open()
    write(page, ORDER)
    expect(page.locator("#draft .retry")).to_contain_text("web page")
    expect(page.locator("#draft")).not_to_contain_text(re.compile("<|nginx"))


def test_a_telephone_number_is_a_link_that_opens_no_tab(common, me):
    common.model.script(support_agent(chat="[Call us](tel:+4712345678)"))
    me.client.say(ORDER)
    link = me.open(IN_S1).get_by_role("link", name="Call us")
    expect(link).to_have_attribute("href", "tel:+4712345678")
    assert link.get_attribute("target") is None


def test_a_browser_that_blocks_storage_can_chat_and_is_told_what_it_loses(common, visit):
    page = visit(common, "static/icon.svg")
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("Denied") } });
    }""")
    page.goto(common.url)
    expect(page.locator("#no-storage")).to_be_visible()
    send(page, ORDER)
    expect(cards(page, "turn")).to_have_text([REPLY, ORDER])


def test_restoring_an_edited_message_returns_to_its_branch(common, me):
    for n, content in enumerate([ORDER, "Second try", "Third try"]):
        common.model.script(support_agent(chat=f"Reply {n}."))
        me.client.say(content, id=f"m{n}", replaces=f"m{n - 1}" if n else None)
    me.client.say("Thank you")
    page = me.open(IN_S1)
    cards(page, "turn").last.click()
    versions = page.get_by_role("list", name="Earlier versions").get_by_role("listitem")
    expect(versions).to_contain_text(["Second try", ORDER])
    expect(versions).to_have_count(2)
    press(versions.last, "Restore")
    expect(bubbles(page)).to_have_text([ORDER, "Reply 0."])
    press(versions.filter(has_text="Third try"), "Restore")
    expect(bubbles(page)).to_have_text(["Third try", "Reply 2.", "Thank you", "Reply 2."])


@pytest.mark.parametrize("size", [(320, 568), (667, 375)])
def test_a_phone_has_room_for_the_lists_and_a_dialog_fits(me, size):
    me.client.say("Always answer in French. " + "w" * 200)
    me.memory.remember("User is in Oslo")
    viewport = dict(zip(("width", "height"), size, strict=True))
    page = me.open(IN_S1, viewport=viewport, is_mobile=True, has_touch=True)
    expect(bubbles(page)).to_have_count(2)
    assert page.locator("#transcript").bounding_box()["height"] > size[1] / 3
    page.get_by_role("button", name="Memory").tap()
    assert page.locator("#groups").bounding_box()["height"] > size[1] / 3
    cards(page, "fact").tap()
    expect(page.get_by_role("button", name="Save")).to_be_in_viewport()
    overflow = "[...document.querySelectorAll('html, .scroll, .bar, dialog')]"
    assert not page.evaluate(f"{overflow}.some((box) => box.scrollWidth > box.clientWidth)")
