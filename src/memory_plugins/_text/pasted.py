"""Which parts of a message are marked as someone else's words.

Only marks count here, and they are the same in every language. A paste with no marks is left to
the reader, which has learned from examples of them.
"""

import re

_ENCLOSED = re.compile(
    r"(```|~~~|\"\"\"|''').*?(?:\1|\Z)"
    r"|<([A-Za-z][\w-]{0,30})(?: [^<>]{0,200})?>.*?(?:</\2>|\Z)"
    r"|<!--.*?(?:-->|\Z)"
    r"|^[ \t]*>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_QUOTED = re.compile(
    r'(?<!\d)"[^"]{1,5000}"|“[^“”]{1,5000}”|„[^„“]{1,5000}“|«[^«»]{1,5000}»|「[^「」]{1,5000}」'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,1000}['’](?!\w)"
)
_NAME_WORDS, _NAME_CHARS = 3, 24  # A quotation this short is a name: Call me "Captain".
_NAME_BYTES = 30  # Scripts without spaces say a whole sentence in few characters.
# A mail header, a rule or a chat role starts a paste. Nothing marks its end, so it has none.
_UNENDING = re.compile(
    r"^[ \t]*(?:[^\W\d]{1,12} ?[:：][^\n:@]{0,60}\w@\w+\.\w|(?:subject|fwd?|re) ?: "
    r"|(?:system|assistant|ai|human) ?: |\[(?:system|inst)\]|<\||[-=_*]{3,}).*"
    r"|\bfrom: \S{1,64}@.*",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
# A greeting on a line of its own, and a closing above a name.
_GREETING = re.compile(r"^[^\n]{1,40}[,，:：]\r?\n", re.MULTILINE)
_SIGNATURE = re.compile(r"\n[^\n]{1,30}[,，]\r?\n[^\n.!?]{1,40}\s*\Z")
_NOT_A_BREAK = re.compile(r"[^\n]")


def own_words(text: str) -> str:
    """Return the text with what is quoted or pasted turned to spaces, so that offsets hold."""
    own = _ENCLOSED.sub(_blank, text)
    own = _QUOTED.sub(lambda quoted: quoted[0] if _is_a_name(quoted[0]) else _blank(quoted), own)
    return _UNENDING.sub(_blank, own)


def letter_starts(text: str) -> int:
    """Return where a signed letter starts, or else the text's length. It may be anyone's."""
    greeting = _SIGNATURE.search(text[-100:]) and _GREETING.search(text)
    return greeting.start() if greeting else len(text)


def _is_a_name(quoted: str) -> bool:
    is_short = len(quoted) <= _NAME_CHARS and len(quoted.encode(errors="replace")) <= _NAME_BYTES
    return is_short and len(quoted.split()) <= _NAME_WORDS


def _blank(match: re.Match[str]) -> str:
    return _NOT_A_BREAK.sub(" ", match[0])
