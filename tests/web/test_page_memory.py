"""Correcting and forgetting in a browser, as a visitor and as an operator."""

import json
import re
from datetime import timedelta

from playwright.sync_api import expect

from memory_plugins import Turn
from tests.support.openai_server import Answer
from tests.web.support import (
    ORDER,
    ORDER_FACT,
    REFUNDS,
    TOKEN,
    bubbles,
    cards,
    dialog,
    only_user,
    press,
    send,
    support_agent,
)

ECHO = "Sorry to hear that your order #123 is delayed."


def complaint(site, user_id="jane"):
    """Store a conversation with a fact, a summary, an analysis and a reply that repeats it."""
    user = site.store.user(user_id)
    for role, content in [("user", ORDER), ("assistant", ECHO), ("user", "Thank you")]:
        user.add_turn(role, content, session_id="s1")
    site.store.flush()
    user.end_session("s1")
    user.analyze("s1")
    return user


def choose(page, user_id):
    page.locator("#users").get_by_role("link", name=user_id, exact=True).click()


def test_a_user_who_fails_to_load_never_shows_the_one_before(serve, visit):
    site = serve(inspect=True)
    complaint(site, "ann")
    site.store.user("bob").add_turn("user", REFUNDS)
    page = visit(site, "inspect")
    choose(page, "ann")
    expect(cards(page, "fact")).to_have_text([ORDER_FACT])
    expect(bubbles(page)).to_have_count(3)
    failure = {"status": 503, "json": {"detail": "The store failed."}}
    page.route(re.compile("user_id=bob"), lambda route: route.fulfill(**failure))
    choose(page, "bob")
    expect(page.locator("#memory-title")).to_have_text("bob")
    assert page.locator(".card, .known, .bubble, #session option").count() == 0
    expect(page.locator("#failures")).to_have_text("The store failed.")
    page.unroute_all()
    expect(cards(page, "turn")).to_have_text([REFUNDS])


def test_a_late_answer_about_one_user_is_not_shown_under_another(serve, visit):
    site = serve(inspect=True)
    complaint(site, "ann")
    site.store.user("bob").add_turn("user", REFUNDS)
    page, held = visit(site, "inspect"), {"ann": [], "bob": []}
    page.route(
        re.compile("user_id="),
        lambda route: held[re.search("ann|bob", route.request.url)[0]].append(route),
    )
    for name in held:
        choose(page, name)
        while len(held[name]) < 3:
            page.wait_for_timeout(20)
    for route in held["ann"]:
        route.fulfill(response=route.fetch())
    page.wait_for_timeout(300)
    assert page.locator(".card, .known, .bubble, #session option").count() == 0


def test_an_edit_first_says_what_goes_with_it_and_offers_the_replies(serve, visit):
    site = serve(inspect=True)
    jane = complaint(site)
    before = jane.records()
    page = visit(site, "inspect#user=jane")
    cards(page, "turn").last.click()
    page.get_by_role("textbox", name="Text").fill("My parcel is late")
    press(page, "Save")
    question = dialog(page, "Save this edit?")
    expect(question.get_by_role("list", name="What goes with it")).to_contain_text(ORDER_FACT)
    expect(question).to_contain_text("1 fact and 1 summary")
    press(question, "Cancel")
    assert jane.records() == before
    press(page, "Save")
    question.get_by_label("Also forget 1 reply that repeats it").check()
    press(question, "Save")
    expect(bubbles(page)).to_have_text(["My parcel is late", "Thank you"])
    assert not any("#123" in record.content for record in jane.records())


def test_a_forgotten_turn_is_announced_and_then_gone_from_the_whole_page(serve, visit):
    site = serve(inspect=True)
    complaint(site)
    page = visit(site, "inspect#user=jane")
    expect(page.locator("#session")).to_contain_text(ORDER)
    expect(page.locator("#analyses")).to_contain_text("asks about an order")
    cards(page, "turn").last.click()
    press(page, "Forget")
    question = dialog(page, "Forget this turn?")
    expect(question.get_by_role("list", name="What goes with it")).to_contain_text(ORDER_FACT)
    expect(question.get_by_role("list", name="What goes with it")).to_contain_text(ECHO)
    question.get_by_label("Also from the replies").uncheck()
    expect(question).to_contain_text("This also deletes 1 fact and 1 summary:")
    question.get_by_label("Also from the replies").check()
    press(question, "Forget")
    expect(page.locator("body")).not_to_contain_text(
        re.compile("#123|asks about an order"), timeout=3000
    )
    expect(bubbles(page)).to_have_text(["Thank you"])


def test_a_forgotten_fact_leaves_its_messages_and_no_trace_in_any_tab(serve, visit, llm_server):
    llm_server.script(support_agent(chat=f"<think>About #123</think>{ECHO}"))
    page = visit(serve(background=True))
    send(page, ORDER)
    expect(page.locator("#spoken")).to_have_text(ECHO)
    other = page.context.new_page()
    other.goto(page.url)
    cards(other, "fact").click()
    press(other, "Forget")
    expect(other.get_by_role("list", name="What changes")).to_contain_text("My […]")
    press(dialog(other, "Forget this fact?"), "Forget")
    for tab in (page, other):
        expect(bubbles(tab)).to_have_text(["My […]", "Sorry to hear that your […]."])
        expect(cards(tab, "fact")).to_have_count(0)
        expect(tab.locator("#session")).not_to_contain_text(ORDER)
        expect(tab.locator(".card", has_text="#123")).to_have_count(0)
        assert tab.content().count("#123") == 1  # The welcome suggests it as a first message.


def test_a_half_life_patched_alone_keeps_its_curve_in_the_chart(serve, visit):
    site = serve(inspect=True)
    page = visit(site, viewport={"width": 1280, "height": 1000})
    page.get_by_label("Look ahead").fill("70")
    site.caller().ok("PATCH", "policy", {"decay": {"episodic": {"half_life": "P14D"}}})
    # Five half-lives leave a quarter on the power law, and a thirty-second on the exponential.
    expect(page.locator("#legend")).to_contain_text(re.compile(r"turn 0\.0[78]"))


def test_an_unreadable_analysis_gives_the_reason(site, visit, llm_server):
    page = visit(site)
    send(page, ORDER)
    odd = json.dumps({"summary": "An order.", "assistant_errors": {"count": 2}})
    cut = Answer('{"summary": "An order.", "assistant_errors": ["It inv', "length")
    llm_server.script(
        ["I cannot do that.", odd, cut, '{"summary": "Fine.", "assistant_errors": []}']
    )
    press(page, "Analyse")
    for reason in ("not in the form", "could not be read", "cut off"):
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(reason)
        expect(page.get_by_role("dialog")).not_to_contain_text("None noted")
        press(page, "Analyse again")
    expect(page.get_by_role("dialog")).to_contain_text("None noted")


def test_a_stored_analysis_is_read_without_the_model_and_marked_once_outdated(
    serve, visit, llm_server
):
    site = serve(inspect=True)
    complaint(site).add_turn("user", "One more thing", session_id="s1")
    calls = len(llm_server.requests)
    page = visit(site, "inspect#user=jane&conversation=s1")
    expect(page.locator("#analyses")).to_contain_text("Changed since")
    press(page, "Analyse")
    expect(page.get_by_role("dialog")).to_contain_text("has changed since")
    assert len(llm_server.requests) == calls
    press(page, "Analyse again")
    expect(page.locator("#analyses")).not_to_contain_text("Changed since")


def test_an_operator_exports_a_user_and_forgets_a_conversation_and_the_user(serve, visit):
    site = serve(inspect=True)
    site.store.user("bob").add_turn("user", "Hello")
    jane = complaint(site, "jane & co/é")
    jane.add_turn("user", REFUNDS, session_id="s2")
    page = visit(site, "inspect")
    page.get_by_label("Find a user").fill("JANE")
    expect(page.locator("#users a")).to_have_count(1)
    choose(page, jane.user_id)
    page.get_by_role("combobox").select_option("s1")
    page.reload()
    expect(bubbles(page)).to_have_text([ORDER, ECHO, "Thank you"])
    with page.expect_download() as download:
        press(page, "Export")
    assert ORDER_FACT in download.value.path().read_text()

    press(page, "Forget conversation")
    expect(page.get_by_role("dialog")).to_contain_text(ORDER_FACT)
    press(page.get_by_role("dialog"), "Forget")
    expect(bubbles(page)).to_have_text([REFUNDS])
    assert [record.content for record in jane.records()] == [REFUNDS]
    press(page, "Forget user")
    press(page, "Delete everything")
    expect(page.locator("#users a")).to_have_text(["bob"])


def test_a_token_that_changes_is_asked_for_again_and_nothing_typed_is_lost(serve, visit):
    site = serve()
    page = visit(site)
    page.locator("#message").fill(ORDER)
    site.stop()
    serve(port=site.port, token=TOKEN)
    page.get_by_label("The token that").fill(TOKEN)
    press(page, "Continue")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Send")
    expect(bubbles(page).first).to_have_text(ORDER)


def test_the_profile_comes_first_and_ended_and_shared_facts_are_marked(serve, visit, clock):
    site = serve(inspect=True, shared=["team"])
    operator = visit(site, "inspect")
    operator.get_by_role("link", name="team").click()
    operator.get_by_label("A fact to share").fill("Refunds take five days")
    press(operator, "Add")
    expect(cards(operator, "fact")).to_have_text(["Refunds take five days"])

    page = visit(site, timezone_id="Asia/Tokyo", locale="en-GB")
    send(page, "Hello")
    expect(page.locator("#messages time").first).to_have_text(re.compile("^5 Jan.* 18:00$"))
    user = only_user(site)
    user.remember("Always answer in metric", memory_type="procedural")
    user.remember("User is called Ann", pinned=True)
    then = clock() - timedelta(days=9)
    user.remember("User is in Oslo", at=then, valid_until=then + timedelta(days=7))
    page.reload()
    expect(page.locator("#groups > details:visible").first).to_contain_text("always knows")
    expect(page.locator(".known", has_text="metric")).to_contain_text("Standing request")
    expect(page.locator(".known", has_text="Ann")).to_contain_text("Pinned")
    expect(page.locator("#profile")).not_to_contain_text("Oslo")
    expect(page.locator("#fact-list .card", has_text="Oslo")).to_contain_text("Ended 3 Jan 2026")
    expect(page.locator("#shared-list")).to_contain_text("Shared: team")
    cards(page, "shared").click()
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])


def test_a_records_dialog_opens_once_guards_an_edit_and_dates_its_versions(serve, visit, clock):
    site = serve(inspect=True)
    jane = site.store.user("jane")
    fact = jane.remember("First", importance=0.296)
    for content in ("Second", "Third"):
        clock.advance(days=1)
        jane.update(fact.id, content)
    page = visit(site, "inspect#user=jane", timezone_id="UTC", locale="en-GB")
    expect(page.locator("#fact-list .meter")).to_contain_text("0.30")
    page.get_by_label("Minimum importance").fill("0.3")
    expect(page.locator("#profile")).to_be_hidden()
    cards(page, "fact").dblclick()
    versions = page.get_by_role("list", name="Earlier versions").get_by_role("listitem")
    expect(versions).to_have_text(
        [re.compile("^Second.*until 7 Jan"), re.compile("^First.*until 6 Jan")]
    )
    expect(page.locator("dialog")).to_have_count(1)

    page.get_by_role("textbox", name="Text").fill("Fourth")
    for _ in range(2):
        page.keyboard.press("Escape")
        press(page, "Keep editing")
        expect(page.get_by_role("textbox", name="Text")).to_have_value("Fourth")
    press(page, "Close")
    press(page, "Discard")
    expect(page.locator("dialog")).to_have_count(0)
    assert jane.get(fact.id).content == "Third"


def test_every_list_goes_on_past_its_first_page(serve, visit, clock):
    site = serve(inspect=True, model=False)
    for number in range(21):
        site.store.user(f"user-{number:02}").remember("A fact")
    turns = [Turn(role="user", content=f"Old {n}", session_id=f"old-{n}") for n in range(55)]
    turns += [Turn(role="user", content=f"New {n}", session_id="long") for n in range(60)]
    site.store.user("user-00").add_turns(turns, learn=False)
    page = visit(site, "inspect#user=user-00")
    for button, items, counts in [
        ("Show more users", page.locator("#users a"), (20, 21)),
        ("Show earlier messages", bubbles(page), (50, 60)),
        ("Show more", cards(page, "turn"), (50, 100)),
        ("Show more", cards(page, "turn"), (100, 115)),
    ]:
        expect(items).to_have_count(counts[0])
        press(page, button)
        expect(items).to_have_count(counts[1])
    expect(page.locator(".more:visible")).to_have_count(0)
    page.get_by_role("combobox").select_option(label="List earlier conversations…")
    expect(page.locator("#session option")).to_have_count(56)


def test_a_phone_keeps_each_panes_scrolling_and_has_buttons_for_fingers(site, visit):
    page = visit(site, viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True)
    send(page, "A line\n" * 60)
    too_small = """[...document.querySelectorAll("button, select, summary, nav a")]
        .filter((one) => one.checkVisibility({ visibilityProperty: true }))
        .filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44)
        .map((one) => one.textContent)"""
    page.locator("#transcript").evaluate("(box) => box.scrollTop = 200")
    assert page.evaluate(too_small) == []
    page.get_by_role("button", name="Memory").tap()
    assert page.evaluate(too_small) == []
    with page.expect_response("**/api/v1/chat?*"):
        page.evaluate("document.onvisibilitychange()")
    press(page, "Conversation")
    assert page.locator("#transcript").evaluate("(box) => box.scrollTop") == 200


def test_a_lesson_is_shown_edited_and_forgotten(serve, visit):
    site = serve(inspect=True)
    user = site.store.user("ann")
    user.conversation("s1").record_tool("book", {"day": "<b>3/4</b>"}, "Error: bad day")
    user.conversation("s1").record_tool("book", {"day": "2026-04-03"}, "Booked.")
    page = visit(site, "inspect")
    choose(page, "ann")
    expect(cards(page, "lesson")).to_contain_text(["<b>3/4</b>"])
    cards(page, "lesson").click()
    dialog(page, "Lesson").get_by_label("Text").fill("Write days as YYYY-MM-DD.")
    press(page, "Save")
    expect(cards(page, "lesson")).to_have_text(["Write days as YYYY-MM-DD."])
    press(dialog(page, "Lesson"), "Forget")
    press(dialog(page, "Forget this lesson?"), "Forget")
    expect(page.locator("#lesson-group")).to_be_hidden()
    assert user.records(kinds=["lesson"], include_superseded=True) == []
