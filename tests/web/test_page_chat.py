"""The chat in a browser, when the model, the network or the server misbehaves."""

import pytest
from playwright.sync_api import expect

from tests.support.openai_server import Answer
from tests.web.support import (
    ORDER,
    ORDER_FACT,
    REFUNDS,
    REFUNDS_FACT,
    REPLY,
    bubbles,
    cards,
    chunk,
    press,
    prompts,
    said,
    send,
    streamed,
    support_agent,
    write,
)

CHAT = "**/api/v1/chat?*"


def test_a_reply_that_ends_early_is_marked_and_can_be_tried_again(site, visit, llm_server):
    early, at_limit = streamed(chunk("It ends")), streamed(chunk("Out of", "length"))
    llm_server.script([early, at_limit, REPLY, Answer("It broke", broken=True), REPLY])
    page = visit(site)
    write(page, ORDER)
    for text in ("It ends", "Out of"):
        expect(bubbles(page)).to_have_text([ORDER, text])
        page.reload()
        expect(page.locator("#messages .theirs")).to_contain_text("Cut off")
        press(page, "Try again")
    expect(bubbles(page)).to_have_text([ORDER, REPLY])
    expect(page.locator("#messages")).not_to_contain_text("Cut off")

    write(page, REFUNDS)
    expect(page.locator("#draft .retry")).to_contain_text("Cut off")
    expect(page.locator("#draft .bubble")).to_have_text("It broke")
    press(page, "Try again")
    expect(bubbles(page)).to_have_text([ORDER, REPLY, REFUNDS, REPLY])
    assert said(site) == [ORDER, REPLY, REFUNDS, REPLY]


@pytest.mark.parametrize("stays_down", [False, True])
def test_a_message_whose_answer_was_lost_is_stored_once(site, visit, llm_server, stays_down):
    def lose_the_answer(route):
        if route.request.method == "POST":
            route.fetch()
        elif not stays_down:
            return route.continue_()
        return route.abort()

    page = visit(site)
    expect(page.locator(".welcome")).to_be_visible()
    page.route(CHAT, lose_the_answer)
    write(page, ORDER)
    if stays_down:
        expect(page.locator("#toast")).to_contain_text("may not have arrived")
        with page.expect_event("requestfailed", lambda request: request.method == "POST"):
            page.locator("#message").press("Enter")
        expect(page.locator("#message")).to_have_value(ORDER)
        page.unroute(CHAT)
    expect(bubbles(page)).to_have_text([ORDER, REPLY])
    expect(page.locator("#message")).to_have_value("")
    expect(page.locator("#toast")).to_be_hidden()
    expect(page.locator("#draft")).to_be_empty()
    assert (said(site), len(prompts(llm_server))) == ([ORDER, REPLY], 1)


def test_a_connection_that_goes_silent_does_not_lock_the_page(site, visit):
    page = visit(site)
    page.route(CHAT, lambda route: route.fetch() if route.request.post_data else route.continue_())
    send(page, ORDER)
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    expect(page.locator("#draft")).to_be_empty()


def test_a_reload_during_a_reply_joins_it(slow_site, slow_model, visit):
    page = visit(slow_site)
    write(page, ORDER)
    expect(page.locator("#draft .bubble")).to_have_text([ORDER, "Half a"])
    page.reload()
    expect(page.locator("#draft .bubble")).to_have_text([ORDER, "Half a"])
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)
    slow_model.go_on.set()
    expect(bubbles(page)).to_have_text([ORDER, "Half a reply."])
    assert slow_model.calls == 1


def test_stop_frees_the_page_and_the_model_and_keeps_what_was_written(slow_site, slow_model, visit):
    slow_model.start = None
    page = visit(slow_site)
    write(page, ORDER)
    while not slow_model.calls:
        page.wait_for_timeout(20)
    press(page, "Stop")
    expect(page.locator("#draft")).to_contain_text("stopped before it began")
    assert slow_model.hung_up.wait(10)

    slow_model.start = "Half a"
    press(page, "Try again")
    expect(page.locator("#draft .bubble")).to_have_text([ORDER, "Half a"])
    press(page, "Stop")
    expect(bubbles(page)).to_have_text([ORDER, "Half a"])
    expect(page.locator("#messages .theirs")).to_contain_text("Cut off")


def test_each_tab_keeps_its_conversation_and_can_open_the_others(site, visit):
    one = visit(site)
    send(one, ORDER)
    two = one.context.new_page()
    two.goto(site.url)
    expect(bubbles(two)).to_have_text([ORDER, REPLY])
    press(one, "New conversation")
    send(two, REFUNDS)
    send(one, "Hello")
    for page, expected in {two: [ORDER, REPLY, REFUNDS, REPLY], one: ["Hello", REPLY]}.items():
        page.reload()
        expect(bubbles(page)).to_have_text(expected)

    one.get_by_role("combobox", name="Conversation").select_option(index=1)
    expect(bubbles(one)).to_have_text([ORDER, REPLY, REFUNDS, REPLY])
    press(one, "Analyse")
    expect(one.get_by_role("dialog")).to_contain_text("asks about an order")
    one.go_back()
    expect(bubbles(one)).to_have_text(["Hello", REPLY])
    expect(one.get_by_role("dialog")).to_have_count(0)


def test_a_reply_is_regenerated_and_an_edit_takes_back_what_was_learned(serve, visit, llm_server):
    page = visit(serve(background=True))
    send(page, ORDER)
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])
    llm_server.script(support_agent(chat="Another reply."))
    press(page, "Regenerate")
    expect(bubbles(page)).to_have_text([ORDER, "Another reply."])

    page.locator("#message").fill("A half-written thought")
    press(page, "Edit")
    expect(page.locator("#message")).to_have_value(ORDER)
    write(page, REFUNDS)
    expect(bubbles(page)).to_have_text([REFUNDS, "Another reply."])
    expect(cards(page, "fact")).to_have_text([REFUNDS_FACT])
    expect(page.locator("#message")).to_have_value("A half-written thought")
    assert "#123" not in str(prompts(llm_server)[-1])


def test_markdown_is_rendered_and_reasoning_is_folded_away(site, visit, llm_server):
    answer = "- **One**\n- [Two](https://other.test/)\n\n![A chart](https://other.test/a.png)"
    llm_server.script(support_agent(chat=f"<think>A secret plan</think>{answer}"))
    page = visit(site)
    send(page, ORDER)
    expect(page.locator(".markdown li strong")).to_have_text("One")
    expect(page.get_by_role("link", name="Two")).to_have_attribute("rel", "noopener noreferrer")
    expect(page.get_by_text("A secret plan")).to_be_hidden()
    page.get_by_text("Reasoning").click()
    expect(page.get_by_text("A secret plan")).to_be_visible()
    assert said(site) == [ORDER, answer]


def test_what_cannot_be_sent_stays_in_the_box(site, visit):
    page = visit(site)
    for content in ("\u200b\u200d\u2060", "x" * 20_001):
        write(page, content)
        expect(page.locator("#message")).to_have_value(content)
    expect(page.locator("#toast")).to_contain_text("Send it in parts")
    assert site.store.users() == []


def test_the_page_notices_that_a_restarted_server_has_a_model(serve, visit):
    site = serve(model=False)
    page = visit(site)
    send(page, ORDER, bubbles_added=1)
    site.stop()
    serve(port=site.port)
    expect(page.locator("#model")).to_have_text("scripted-model")
    expect(page.locator("#no-model")).to_be_hidden()
    press(page, "Try again")
    expect(bubbles(page)).to_have_text([ORDER, REPLY])


def test_each_paragraph_is_aligned_by_its_own_script(site, visit, llm_server):
    mixed = "A long line of English, which sets the width of the bubble.\n\nשלום"
    llm_server.script(support_agent(chat=mixed))
    page = visit(site)
    send(page, mixed)
    gap_on_the_right = """(bubble) => {
        const range = new Range(), texts = document.createTreeWalker(bubble, NodeFilter.SHOW_TEXT);
        const text = texts.lastChild();
        range.setStart(text, text.length - 4);
        range.setEnd(text, text.length);
        return bubble.getBoundingClientRect().right - range.getBoundingClientRect().right;
    }"""
    assert all(bubble.evaluate(gap_on_the_right) < 20 for bubble in bubbles(page).all())
