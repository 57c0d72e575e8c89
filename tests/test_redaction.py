import random
import string

import pytest

from benchmarks.made_up_secrets import MESSAGES, samples
from memory_plugins import redact_secrets


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Keys are made here, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(alphabet, k=length - 1)) + "7"


KEYS = {
    "OpenAI": "sk-proj-" + noise(156),
    "Anthropic": "sk-ant-api03-" + noise(95),
    "Groq": "gsk_" + noise(52),
    "Hugging Face": "hf_" + noise(34),
    "OpenRouter": "sk-or-v1-" + noise(64, "0123456789abcdef"),
    "Google": "AIza" + noise(35),
    "GitHub": "ghp_" + noise(36),
    "AWS": "AKIA" + noise(16, string.ascii_uppercase),
    "Stripe": "sk_live_" + noise(99),
    "Slack": "xoxb-1234567890-" + noise(24),
    "long key": "sk-proj-" + noise(900),
    "long JWT": f"eyJ{noise(33)}.eyJ{noise(1200)}.{noise(342)}",
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("frame", ["Use {} for staging.", "it is {}.", '["{}"]', "鍵は {} です"])
def test_a_key_is_hidden_whole_and_the_words_around_it_stay(key, frame):
    assert redact_secrets(frame.format(key)) == frame.format("[SECRET]")


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("export DB_PASSWORD={}", "swordfish"),
        ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
        ("postgres://jane:{}@db.example/app", "swordfish"),
        ("Authorization: Bearer {}", noise(30)),
        ("My password is {}, don't tell.", "hunter22!"),
        ("the API key for staging is {}.", noise(32)),
    ],
)
def test_a_secret_with_no_known_prefix_is_found_by_its_name(frame, secret):
    hidden = redact_secrets(frame.format(secret))
    assert hidden == frame.format("[SECRET]") == redact_secrets(hidden)


@pytest.mark.parametrize("end", ["\n-----END RSA " + "PRIVATE KEY-----", ""])
def test_a_private_key_is_hidden_even_if_it_was_cut_off(end):
    key = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{noise(64)}\n{noise(40)}=={end}"
    assert redact_secrets(f"Here:\n{key}\nIs it valid?") == "Here:\n[SECRET]\nIs it valid?"


@pytest.mark.parametrize(
    "card",
    [
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111.1111.1111.1111",
        "5555-5555-5555-4444",
        "3782 822463 10005",
        "6011\xa01111\xa01111\xa01117",
        "2223 - 0031 - 2200 - 3222",
        "４１１１１１１１１１１１１１１１",
    ],
)
@pytest.mark.parametrize("frame", ["Card {}.", "{} 12/27 123", "Order 2026 {} 73", "卡号{}。"])
def test_a_card_is_hidden_however_it_is_written(card, frame):
    assert redact_secrets(frame.format(card)) == frame.format("[CARD]")


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111 1111 1111 1112 is late.",
        "Call +44 20 7946 0958 on 2026-01-05 at 1767603600000.",
        "ISBN 978-3-16-148410-0, and the ratio was 0.4111111111111111",
        "Commit 9b138c3f0a7d4e21b6c85f3e9d1a2b4c6e8f0a1b, id 123e4567-e89b-12d3-a456-426614174000",
        "Bearer instruments need no authorization: signatures suffice.",
        "My secret: pineapple on pizza. My password is too short.",
        "The task-management-system-for-small-teams has max_tokens=100000.",
    ],
)
def test_other_numbers_and_prose_are_left_alone(text):
    assert redact_secrets(text) == text


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "connect(user=user, password=password, token=access_token)",
        'api_key = os.environ["OPENAI_API_KEY"]',
        'client = OpenAI(api_key="YOUR_API_KEY")',
        "def login(password: str, private_key: Ed25519PrivateKey) -> None:",
        "POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}",
        '<input type="password" id="password1" placeholder="Password">',
        "if password == password2: token = tokenizer.encode(text)[0]",
        'getpass("Password: "), print("done")',
        "postgres://user:<password>@host/db",
        "Authorization: Bearer $TOKEN",
        "digitalWrite(pin, HIGH); int ledPin = 13;",
        "The primary key is 123e4567-e89b-12d3-a456-426614174000.",
        "The key commit is 9b138c3f0a7d4e21b6c85f3e9d1a2b4c6e8f0a1b.",
        "See task-9b138c3f0a7d4e21b6c85f3e9d1a2b4c6e8f0a1b.",
        "My password reset ticket is INC0012345.",
        "I forgot my password. My order number is 48213377.",
        "Order number: 4111111111111111",
        "My password is wrong, and the password is case-sensitive.",
        "I changed my password on 2026-01-05, and passwords need 12 characters.",
        "My door code is 4821, and my boarding pass is LH4021X7.",
        "Mein Passwort ist abgelaufen.",
        "Mi contraseña es incorrecta. La clave es practicar.",
        "Mon mot de passe est trop court.",
        "Minha senha está errada desde 2024.",
        "我忘记了密码，订单号是48213377。",
        "パスワードを忘れました。注文番号は48213377です。",
    ],
)
def test_code_and_talk_about_secrets_are_left_alone(text):
    assert redact_secrets(text) == text


@pytest.mark.parametrize("seed", range(3))
def test_nearly_all_made_up_secrets_are_found_and_a_second_pass_changes_nothing(seed):
    given = list(samples(seed))
    assert len(given) == 200
    assert sum(sample.is_found for sample in given) >= 190
    for hidden in (redact_secrets(sample.message) for sample in given):
        assert redact_secrets(hidden) == hidden


def test_nearly_all_secrets_in_looser_wording_are_found():
    given = list(samples(0, MESSAGES.with_name("redaction_secrets_loose.txt")))
    assert sum(sample.is_found for sample in given) >= 0.95 * len(given)


def test_any_text_is_redacted_without_an_error():
    pieces = [
        "password",
        "pin",
        "密码",
        "key",
        " is ",
        ":",
        "=",
        '"',
        "'",
        "(",
        "\n",
        " ",
        "\ud83c",
    ]
    pieces += ["a1B2c3", "4111", "é", "«", "_", "bearer ", "://", "@", ",", "."]
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        hidden = redact_secrets(text)
        assert hidden == text or "[SECRET]" in hidden or "[CARD]" in hidden


def test_a_long_encoded_file_is_left_alone_and_a_key_after_it_is_found():
    blob = noise(300_000, string.ascii_lowercase + "-")
    assert redact_secrets(f"{blob} {KEYS['Groq']} {KEYS['GitHub']}") == f"{blob} [SECRET] [SECRET]"


@pytest.mark.parametrize("names", ["密码", "pw ", "Passwort, 口令、key: "])
def test_a_long_run_of_names_is_left_alone_and_the_secrets_around_it_are_found(names):
    text = f"password: {{0}} {names * 20_000} password: {{0}}"
    assert redact_secrets(text.format("maple42!")) == text.format("[SECRET]")


def test_a_store_writes_no_secret_to_disk(open_store, folder):
    store = open_store()
    key, card = KEYS["OpenAI"], "4111 1111 1111 1111"
    store.user("jane").add_turn("user", f"Bill {card} for the ferry.", metadata={"key": key})
    [hit] = store.user("jane").recall("ferry")
    assert hit.record.content == "Bill [CARD] for the ferry."
    store.close()
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"for the ferry" in stored
    assert key.encode() not in stored
    assert card.encode() not in stored
