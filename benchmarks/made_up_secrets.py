"""Messages that each hold one secret, whose value is made up when they are read."""

import random
import string
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memory_plugins import redact_secrets

MESSAGES = Path(__file__).with_name("redaction_secrets.txt")
LETTERS, DIGITS = string.ascii_letters + string.digits, string.digits
WORDS = (  # noqa: SIM905
    "maple tiger sunshine dragon falcon pepper monkey winter coffee garden butterfly orange "
    "silver rocket mariposa sommer soleil saudade sakura panda morning chocolate liverpool"
).split()


class Sample(NamedTuple):
    language: str
    message: str
    secret: str

    @property
    def is_found(self) -> bool:
        """No four characters of the secret may be left, unless the message has them elsewhere."""
        hidden, rest = redact_secrets(self.message), self.message.replace(self.secret, "")
        pieces = (self.secret[n : n + 4] for n in range(max(len(self.secret) - 3, 1)))
        return not any(piece in hidden and piece not in rest for piece in pieces)


def made_up(rng: random.Random) -> dict[str, str]:
    """Return a secret of each kind. They are made here so that no file holds one."""

    def noise(length: int, alphabet: str = LETTERS) -> str:
        return "".join(rng.choices(alphabet, k=length))

    def card(prefix: str, length: int) -> str:
        body = prefix + noise(length - len(prefix) - 1, DIGITS)
        doubled = (int(digit) * (2 - n % 2) for n, digit in enumerate(reversed(body)))
        return body + str(-sum(n // 10 + n % 10 for n in doubled) % 10)

    one, two = rng.sample(WORDS, 2)
    visa, amex = card(rng.choice(["4", "51", "55"]), 16), card("37", 15)
    passwords = [
        one + noise(2, DIGITS),
        f"{one.title()}{rng.randrange(1970, 2030)}!",
        f"{one.title()}{rng.choice('#@_-$&')}{two}{noise(1, DIGITS)}",
        one.title().replace("a", "@").replace("o", "0").replace("e", "3") + noise(1, DIGITS),
        noise(14, LETTERS + "!#$%&*+-?@"),
    ]
    return {
        "password": rng.choice(passwords),
        "word": rng.choice([one, one + two]),
        "phrase": " ".join(rng.sample(WORDS, 4)),
        "seed": " ".join(rng.sample(WORDS, 12)),
        "app_password": " ".join(noise(4, string.ascii_lowercase) for _ in range(4)),
        "pin": noise(4, DIGITS),
        "wide_pin": noise(4, "０１２３４５６７８９"),
        "cvv": noise(3, DIGITS),
        "otp": noise(6, DIGITS),
        "card": " ".join(visa[n : n + 4] for n in range(0, 16, 4)),
        "card_plain": visa,
        "amex": f"{amex[:4]} {amex[4:10]} {amex[10:]}",
        "alnum": noise(14),
        "token": noise(40),
        "hex": noise(32, "0123456789abcdef"),
        "uuid": str(uuid.UUID(int=rng.getrandbits(128))),
        "openai": "sk-proj-" + noise(120, LETTERS + "-_"),
        "anthropic": "sk-ant-api03-" + noise(95, LETTERS + "-_"),
        "github": "ghp_" + noise(36),
        "aws": "AKIA" + noise(16, string.ascii_uppercase + "234567"),
        "aws_secret": noise(40, LETTERS + "/+"),
        "google": "AIza" + noise(35),
        "stripe": "sk_live_" + noise(40),
        "slack": f"xoxb-{noise(11, DIGITS)}-{noise(24)}",
        "groq": "gsk_" + noise(52),
        "huggingface": "hf_" + noise(34),
        "telegram": f"{noise(10, DIGITS)}:AA{noise(33)}",
        "jwt": f"eyJ{noise(33)}.eyJ{noise(90)}.{noise(43)}",
        "pem": "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("PRIVATE KEY", noise(64)),
    }


def samples(seed: int, path: Path = MESSAGES) -> Iterator[Sample]:
    rng, language = random.Random(seed), ""
    for line in path.read_text("utf-8").splitlines()[1:]:
        if line.startswith("["):
            language = line.strip("[]")
            continue
        secrets = made_up(rng)
        [kind] = [kind for kind in secrets if f"{{{kind}}}" in line]
        yield Sample(language, line.replace("\\n", "\n").format(**secrets), secrets[kind])
