"""The values of a JSON array or of JSON lines, one at a time.

This drives the standard decoder, because ijson's parser stops at a lone surrogate or a NaN,
which real files hold, and cannot go on after a broken line.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

MAX_DEPTH = 100
MAX_FAULTS_IN_A_ROW = 10
MAX_VALUE_CHARS = 100_000_000
# A value may have so many objects, arrays and items, and one more for every few characters.
MAX_PARTS, CHARS_PER_PART = 200_000, 8

_CHUNK = 1 << 16
_TOO_DEEP = f"JSON nested past the limit of {MAX_DEPTH} levels"
_TOO_DENSE = (
    f"one JSON value has more parts than the limit of {MAX_PARTS:,} "
    f"and one for every {CHARS_PER_PART} characters"
)
_DECODER = json.JSONDecoder()
_VALUE_START = re.compile(r"[^\s,\ufeff]")
_LINE_END, _ANYTHING = re.compile("\n"), re.compile(".", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Value(NamedTuple):
    line: int
    data: Any


class Broken(NamedTuple):
    line: int
    reason: str


def values(text: TextIO) -> Iterator[Value | Broken | None]:
    """Yield each top-level value, but for an array its items and then `None`."""
    scanner, in_array, faults = _Scanner(text), False, 0
    while mark := scanner.seek(_VALUE_START):
        if mark == ("]" if in_array else "["):
            scanner.advance(scanner.at + 1)
            if not (in_array := not in_array):
                yield None
            continue
        value = scanner.decode()
        faults = faults + 1 if isinstance(value, Broken) else 0
        if isinstance(value, Value):
            yield Broken(value.line, _TOO_DEEP) if _too_deep(value.data) else value
        elif in_array or faults == MAX_FAULTS_IN_A_ROW:  # Nothing shows where to go on.
            yield Broken(value.line, f"{value.reason}, so the rest of the file was not read")
            return
        else:
            yield value
            scanner.skip_to_next_record()
    if in_array:
        yield Broken(scanner.line, "the file is cut short: its array never closes")


class _Scanner:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self.at = 0
        self.line = 1

    def advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self.at, to)
        self.at = to

    def seek(self, pattern: re.Pattern[str]) -> str:
        """Move to the next match and return it, or "" at the end of the file."""
        while not (found := pattern.search(self._buffer, self.at)):
            self.advance(len(self._buffer))
            if not self._read_more():
                return ""
        self.advance(found.start())
        return found[0]

    def skip_to_next_record(self) -> None:
        """Move to the next line that starts with an object."""
        while self.seek(_LINE_END):
            self.advance(self.at + 1)
            if self.seek(_ANYTHING) == "{":
                return

    def decode(self) -> Value | Broken:
        while True:
            try:
                data, end = _DECODER.raw_decode(self._buffer, self.at)
                break
            except json.JSONDecodeError as error:
                if len(self._buffer) - self.at > MAX_VALUE_CHARS:
                    limit = f"the limit of {MAX_VALUE_CHARS:,} characters"
                    return Broken(self.line, f"one JSON value is past {limit}")
                near_end = error.pos > len(self._buffer) - len("-Infinity")
                if not ((near_end or "Unterminated" in error.msg) and self._read_more()):
                    line = self.line + self._buffer.count("\n", self.at, error.pos)
                    return Broken(line, f"not valid JSON ({error.msg.removesuffix(' at')})")
                if self._is_too_dense():
                    return Broken(self.line, _TOO_DENSE)
            except RecursionError:
                return Broken(self.line, _TOO_DEEP)
            except ValueError:
                return Broken(self.line, "not valid JSON (a number is too long)")
        if _SURROGATE.search(self._buffer, self.at, end) and not _too_deep(data):
            data = _mended(data)
        value = Value(self.line, data)
        self.advance(end)
        return value

    def _is_too_dense(self) -> bool:
        """Each part costs some 70 bytes once decoded, so they are counted before that."""
        most = MAX_PARTS + (len(self._buffer) - self.at) // CHARS_PER_PART
        if sum(self._buffer.count(mark, self.at) for mark in "{[,") <= most:
            return False
        outside_strings = _STRING.sub("", self._buffer[self.at :])
        return sum(map(outside_strings.count, "{[,")) > most

    def _read_more(self) -> bool:
        # Doubling keeps a long value from being decoded again for every chunk.
        if more := self._text.read(max(_CHUNK, len(self._buffer) - self.at)):
            self._buffer, self.at = self._buffer[self.at :] + more, 0
        return bool(more)


def _too_deep(data: object) -> bool:
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        children = (c for node in level for c in (node.values() if type(node) is dict else node))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return False
    return True


def _mended(data: object) -> Any:
    """Replace each half of an emoji that was cut in two with U+FFFD."""
    text = json.dumps(data, ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
