"""What the index keeps of each entry, as numbers."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from memory_plugins._recall.speakers import proper_name
from memory_plugins._recall.statements import CODES, NEWS, NOTHING
from memory_plugins._text import roles
from memory_plugins._text.dates import Period, periods, says_when
from memory_plugins._text.passages import asks, is_only_a_question
from memory_plugins._text.words import stems
from memory_plugins._types.entry import Entry
from memory_plugins._types.policy import HOUR
from memory_plugins._types.records import KINDS, MEMORY_TYPES

NEVER = np.iinfo(np.int64).max
_CUE_CHARS = 2000
_LONGEST_TOLD = 40 * 24 * HOUR
_MARKS = re.compile(r"[\s!?'’]|[.,](?!\d)")
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r"(?<=[a-zß-ÿа-я] )[\"“]?[A-ZÀ-ÞА-Я][a-zß-ÿа-я]")
_NOT_PEOPLE = roles.ASSISTANT | roles.MACHINES


class Features(NamedTuple):
    """What ranking and filtering read of an entry. Texts are held as their hashes.

    Attributes:
        thread: A turn's session. Any other entry stands alone.
        successor: The record that superseded it, or 0.
        wording: The same for turns that say the same, whatever their case and punctuation.
        unread: It waits for the reader.
        states: The code of the foremost kind among its statements.
        tells: The reader's confidence that it tells something of its writer.
        amended: A person has edited it.
        choices: How many of its lines a person has put in the profile or taken out.
        told_from: With `told_until`, the days that it tells of: "last Friday". Both are 0 if none.
    """

    id: int
    at: int
    seq: int
    fades_from: int
    expires_at: int
    importance: float
    strength: int
    pinned: bool
    kind: int
    memory_type: int
    session: int
    thread: int
    speaker: int
    role: int
    content: int
    chars: int
    passages: int
    unread: bool
    tells: float
    timed: bool
    asks: bool
    only_asks: bool
    by_a_person: bool
    successor: int
    valid_until: int
    wording: int
    states: int
    amended: bool
    choices: int
    earlier_wording: bool
    numbered: bool
    named: int
    told_from: int
    told_until: int


def code_of(text: str | None) -> int:
    """Return a 63-bit hash that, unlike Python's own, is the same in every process."""
    return 0 if text is None else xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 1


def short_codes(ids: Iterable[str]) -> list[int]:
    """Return the upper 31 bits of each id's hash, which is what fits in postings."""
    return [code_of(id) >> 32 for id in ids]


def labels(tags: Iterable[str], metadata: Mapping[str, Any] | None) -> list[int]:
    """Return a 31-bit hash of each tag and of each item of metadata."""
    items = (*tags, *(metadata or {}).items())
    return [code_of(json.dumps(_with_whole_numbers(item), sort_keys=True)) >> 32 for item in items]


def _with_whole_numbers(value: Any) -> Any:
    """A filter for 1 must find 1.0."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_by_a_person(entry: Entry) -> bool:
    return entry.kind == "turn" and (entry.role or "").casefold() not in _NOT_PEOPLE


def is_readable(entry: Entry) -> bool:
    """Whether it is the reader's to read. Replies and summaries state nothing of their own."""
    return entry.kind == "fact" or is_by_a_person(entry)


def features_of(entry: Entry) -> Features:
    start = entry.content[:_CUE_CHARS]
    timed, stated = says_when(start), [s for s in entry.statements or () if CODES[s.kind] <= NEWS]
    role = (entry.role or "").casefold()
    by_a_person = is_by_a_person(entry)
    only_asks = entry.kind == "turn" and is_only_a_question(entry.content)
    told = _told_of(entry) if timed and is_readable(entry) else (0, 0)
    return Features(
        id=code_of(entry.id),
        at=entry.at,
        seq=entry.seq,
        fades_from=entry.fades_from,
        expires_at=NEVER if entry.expires_at is None else min(entry.expires_at, NEVER),
        importance=entry.importance,
        strength=entry.strength,
        pinned=entry.pinned,
        kind=KINDS.index(entry.kind),
        memory_type=MEMORY_TYPES.index(entry.memory_type),
        session=code_of(entry.session_id),
        thread=code_of(entry.session_id) if entry.kind == "turn" else ~code_of(entry.id),
        speaker=code_of(proper_name(entry) or role),
        role=code_of(role),
        content=code_of(entry.content.strip()),
        chars=len(entry.content),
        passages=len(entry.cuts) + 1,
        unread=entry.statements is None and is_readable(entry),
        tells=max((each.confidence for each in stated), default=0),
        timed=timed,
        asks=asks(entry.content),
        only_asks=only_asks,
        by_a_person=by_a_person,
        successor=code_of(entry.superseded_by),
        valid_until=NEVER if entry.valid_until is None else min(entry.valid_until, NEVER),
        wording=code_of(_wording(entry, only_asks)),
        states=min((CODES[each.kind] for each in stated), default=NOTHING),
        earlier_wording=entry.origin == "edit",
        amended=entry.edited_at is not None,
        choices=len(entry.choices),
        numbered=bool(_DIGIT.search(start)),
        named=min(len(_NAME.findall(start)), 2),
        told_from=told[0],
        told_until=told[1],
    )


def _told_of(entry: Entry) -> Period:
    zone = timezone(timedelta(seconds=entry.utc_offset or 0))
    told = periods(entry.content[:_CUE_CHARS].lower(), entry.at, zone)
    return next(((start, end) for start, end in told if end - start < _LONGEST_TOLD), (0, 0))


def _wording(entry: Entry, only_asks: bool) -> str:
    """A question is the same one in any phrasing. In a statement every small word counts."""
    if entry.kind != "turn" or len(entry.content) > _CUE_CHARS:
        return entry.id
    words = sorted(set(stems(entry.content))) if only_asks else ()
    return f"{entry.name or entry.role} {words or _MARKS.sub('', entry.content.casefold())}"
