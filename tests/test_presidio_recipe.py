"""The manual's Presidio recipe, run as it is written."""

import importlib.util
import os
import subprocess
import sys

import pytest

from tests.test_docs import BLOCK, PAGES

USE = """
jane = store.user("jane")
jane.add_turn("user", "On Monday, Maria Sanchez paid for the ferry with 4111 1111 1111 1111.")
jane.add_turn("user", "Send the ticket to m@example.com or call 212-555-0147.")
print(*(record.content for record in jane.records()))
"""


@pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm"), reason="needs spaCy's en_core_web_sm"
)
def test_the_recipe_hides_personal_details_and_keeps_the_rest(tmp_path):
    blocks = (code for page in PAGES for _, code in BLOCK.findall(page.read_text()))
    [recipe] = [code for code in blocks if "presidio" in code]
    offline = os.environ | {"TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}
    command = [sys.executable, "-c", recipe + USE]
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.stdout.strip() == (
        "On Monday, <PERSON> paid for the ferry with [CARD]. "
        "Send the ticket to <EMAIL_ADDRESS> or call <PHONE_NUMBER>."
    ), done.stderr
