"""A tool's run as the text of a turn, and what tells one call or one error from another."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from memory_plugins._text.passages import GAP

ARGUMENT_CHARS, RESULT_CHARS = 600, 2000
_VALUE_CHARS, _ERROR_CHARS = 300, 400
LABELS = "Result", "Failed"

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"""[^\s"',;()\[\]{}=]+""")
_NUMBER = re.compile(r"\d+")
_BROKEN_WORD = re.compile(r"\A\S{1,100}(?=\s)")
# This is how Python and most command-line programs begin to report an error.
_ERROR = re.compile(r"\s*(?:[\w.]{0,80}(?:error|exception)[:(]|Traceback \()", re.IGNORECASE)


class Run(NamedTuple):
    """One call of a tool, with its result or its error."""

    name: str
    arguments: dict[str, Any]
    output: str

    @classmethod
    def read(cls, name: str, content: str) -> "Run":
        """Undo `written`. A turn that a person has reworded is all output."""
        call, _, rest = content.partition("\n")
        _, is_labelled, output = rest.partition(": ")
        if not (is_labelled and call.endswith(")")):
            return cls(name, {}, content)
        return cls(name, as_arguments(call.partition("(")[2][:-1]), output)

    def written(self, *, failed: bool) -> str:
        return f"{self.call}\n{LABELS[failed]}: {clipped(self.output, RESULT_CHARS)}"

    @property
    def call(self) -> str:
        arguments = {
            key: value if len(text := _text(value)) <= _VALUE_CHARS else clipped(text, _VALUE_CHARS)
            for key, value in self.arguments.items()
        }
        return f"{self.name}({clipped(_text(arguments), ARGUMENT_CHARS)})"

    @property
    def error(self) -> str:
        return " ".join(clipped(self.output, _ERROR_CHARS).split())

    @property
    def symptom(self) -> tuple[int, ...]:
        """The error's words as hashes, without its numbers and the arguments that it quotes."""
        error = self.error
        for value in sorted(filter(None, _leaves(self.arguments)), key=len, reverse=True):
            error = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", " ", error)
        return _hashes(set(_WORD.findall(_NUMBER.sub(" ", error.casefold()))))

    @property
    def traits(self) -> tuple[int, ...]:
        """All that a later call must have of a `remedy` to be following it."""
        return _hashes(self._tokens() | self._shapes())

    def remedy(self, failed: "Run") -> tuple[int, ...]:
        """Return what this call has and a failed one lacked. Two dates in one format are alike."""
        return _hashes(self._shapes() - failed._shapes() or self._tokens() - failed._tokens())

    def likeness(self, failed: "Run") -> float | None:
        """Return the share of words that it has in common with a failed call of the same tool.

        It is `None` if this is no new attempt at that call. A single word may be replaced by any
        other. But a command or a query that shares no word with the failed one is other business.
        """
        old, new = (" ".join(_leaves(run.arguments)) for run in (failed, self))
        before, after = (set(_WORD.findall(text.casefold())) for text in (old, new))
        if shared := before & after:
            return len(shared) / len(before | after)
        is_free_text = any(" " in v for run in (failed, self) for v in _leaves(run.arguments))
        is_rejected = any(value in failed.output for value in _leaves(failed.arguments) if value)
        return 0 if not (is_free_text and before) or is_rejected else None

    def _tokens(self) -> set[str]:
        pairs = ((key, " ".join(_leaves(value))) for key, value in self.arguments.items())
        return {f"{key}={token}" for key, text in pairs for token in ("", *_TOKEN.findall(text))}

    def _shapes(self) -> set[str]:
        return {_NUMBER.sub("#", token) for token in self._tokens()}


def as_arguments(given: object) -> dict[str, Any]:
    """Take a call's arguments as a mapping, as JSON, or as any text that a model wrote."""
    text = _text({} if given is None else given)
    try:
        parsed = json.loads(text or "{}")
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"input": text}


def reads_as_an_error(output: str) -> bool:
    """Whether a result that carries no flag has the form of an error."""
    if len(output) <= RESULT_CHARS and output.startswith("{") and '"error"' in output:
        return bool(as_arguments(output).get("error"))
    return bool(_ERROR.match(output))


def clipped(text: str, most: int) -> str:
    """Past `most` characters, cut out the middle between words, so that no secret is halved."""
    if len(text) <= most:
        return text
    half = (most - len(GAP)) // 2
    start = _BROKEN_WORD.sub("", text[half - 1 :: -1])[::-1]
    return start.rstrip() + GAP + _BROKEN_WORD.sub("", text[-half:]).lstrip()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    except (ValueError, RecursionError):  # It holds itself, or is nested too deeply.
        return GAP


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield _text(value)


def _hashes(words: set[str]) -> tuple[int, ...]:
    return tuple(sorted(zlib.crc32(word.encode(errors="replace")) for word in words))
