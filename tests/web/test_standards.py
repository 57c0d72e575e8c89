"""What outside tools make of the pages and the API: axe, Schemathesis and Swagger UI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web.support import ANN, ORDER, REFUNDS, TOKEN, cards, press, send, support_agent

AXE = Path(__file__).with_name("node_modules") / "axe-core" / "axe.min.js"
MARKDOWN = "# Title\n\n- [A link](https://other.test/)\n\n```\ncode\n```\n\n| a |\n| - |\n| b |"


def violations(page):
    page.evaluate(f"() => {{ if (!window.axe) {{ {AXE.read_text()} }} }}")
    return [
        (found["id"], [node["target"] for node in found["nodes"]])
        for found in page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
        if found["impact"] in ("serious", "critical")
    ]


@pytest.mark.skipif(
    not AXE.exists(), reason="run: npm install --prefix tests/web --no-package-lock"
)
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_no_serious_violation(serve, visit, llm_server, theme):
    llm_server.script(support_agent(chat=f"<think>Hmm</think>{MARKDOWN}"))
    site = serve(inspect=True, background=True, shared=["team"])
    site.store.shared("team").remember("Refunds take five days")
    options = {"color_scheme": theme, "viewport": {"width": 1280, "height": 1000}}
    page = visit(site, **options)
    send(page, ORDER)
    send(page, REFUNDS)
    expect(cards(page, "fact")).to_have_count(2)
    page.locator(".used summary").last.click()
    assert violations(page) == []
    press(page, "Analyse")
    expect(page.get_by_role("dialog")).to_contain_text("2 of 5")
    assert violations(page) == []

    page = visit(site, "inspect", **options)
    page.locator("#analyses a").click()
    expect(page.locator(".markdown")).to_have_count(2)
    assert violations(page) == []
    cards(page, "fact").first.click()
    press(page, "Forget")
    expect(page.get_by_text("It changes 1 turn")).to_be_visible()
    assert violations(page) == []


def test_schemathesis_finds_no_server_error(serve, tmp_path):
    site = serve(inspect=True)
    site.caller().say(ORDER, session_id="ticket-52")
    site.caller().ok("POST", "facts", {"content": "User keeps bees", "id": "bees"})
    # Left free, these would send nearly every request to an empty memory or have it refused.
    (tmp_path / "hooks.py").write_text(
        "import schemathesis\n\n"
        "@schemathesis.hook\n"
        "def before_call(context, case, kwargs):\n"
        "    for name in ('user_id', 'shared', 'timezone'):\n"
        "        (case.query or {}).pop(name, None)\n"
    )
    examples = os.environ.get("MEMORY_PLUGINS_TEST_EXAMPLES", "8")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}api/v1/openapi.json"]
    command += ["--checks", "not_a_server_error", "--phases", "examples,fuzzing", "--seed", "1"]
    command += ["--max-examples", examples, "--header", f"X-Visitor-Id: {ANN}", "--no-color"]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks", "NO_PROXY": "127.0.0.1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_reference_sends_its_example_and_needs_nothing_that_is_blocked(serve, visit):
    site = serve(inspect=True, token=TOKEN)
    page, errors = visit(site, "docs"), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.reload()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.get_by_label("auth-bearer-value").fill(TOKEN)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.locator('[data-path="/api/v1/facts"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("user_id").fill("jane")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("User keeps bees")
    expect(page.locator(".curl-command")).to_contain_text("/api/v1/facts?user_id=jane")
    assert [record.id for record in site.store.user("jane").records()] == ["bees"]
    assert errors == []
