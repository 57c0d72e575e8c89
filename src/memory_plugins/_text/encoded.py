"""Files that are written into a text as base64 or as a data URI."""

import re
from collections.abc import Iterator

from memory_plugins._text.scanning import Mark, once_if_clean, replaced, scan

_SHORTEST = 256  # A hash, a key or an id is shorter than this.
_SAMPLE = 4096
_CHAR = "[A-Za-z0-9+/_-]"
# These have no groups, because RE2 is far slower on a long match when it must find them.
_DATA_URI = (
    r"\bdata:(?:[\w.+-]+/[\w.+-]+)?(?:;[\w.=%+-]+)*"
    rf"(?:;base64,{_CHAR}{{32,}}(?:\r?\n{_CHAR}{{32,}})*(?:\r?\n{_CHAR}*=)?(?:=|%3D)*"
    r"|,[\w%+/=.,:;!*~-]{64,})"
)
# Mail and `base64` break their lines at 60 to 76 characters.
_RUN = rf"{_CHAR}{{60,}}(?:\r?\n{_CHAR}{{60,}})*(?:\r?\n{_CHAR}*=)?=*"
_MEDIA_TYPE = re.compile(r"data:([\w.+-]{1,20}/[\w.+-]{1,80})")


def without_files(text: str) -> str:
    """Put a mark such as `[image/png data]` in the place of each encoded file."""
    return replaced(text, _files(text))


@once_if_clean
def _files(text: str) -> Iterator[Mark]:
    for found in scan(f"{_DATA_URI}|{_RUN}", text):
        start, end = found.span()
        if text.startswith("data:", start):
            named = _MEDIA_TYPE.match(text, start)
            yield (start, end), f"[{named[1] if named else 'encoded'} data]"
        # What follows a full stop is a part of an address or of a signed token.
        elif text[start - 1 : start] != "." and _is_base64(text[start : min(end, start + _SAMPLE)]):
            yield (start, end), "[base64 data]"


def _is_base64(run: str) -> bool:
    """Numbers, hex and gene sequences have one case, and names and paths have many separators."""
    separators = run.count("-") + run.count("_") + run.count("\n")
    capitals = sum(map(str.isupper, run))
    return (
        len(run) >= _SHORTEST
        and separators < len(run) / 10
        and capitals > len(run) / 5
        and run != run.upper()
        and any(map(str.isdigit, run))
    )
