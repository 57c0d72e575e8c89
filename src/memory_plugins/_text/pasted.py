"""Which parts of a message are the speaker's own words, and which are quoted or pasted."""

import re
from collections.abc import Iterator, Sequence

from memory_plugins._text.passages import Span

_DOCUMENTS = (
    r"(?:e-?mail|mail|message|text|letter|note|memo|article|post|page|website|document|doc|file|pdf"
    r"|transcript|review|comment|ticket|thread|prompt|passage|paragraph|excerpt|snippet|story|poem"
    r"|draft|essay|report|log|output|readme|contract|policy|notice|newsletter|tweet|dm|sms|spam"
    r"|script|dialogue|bio|resume|cv|listing|ad|attachment|sentence|quote)s?"
)
_HANDLING = (
    r"(?:summari[sz]e|translate|proofread|rewrite|rephrase|paraphrase|edit|review|read|check|fix"
    r"|analy[sz]e|classify|explain|look at|reply to|respond to|make of|got|received|found|sent me"
    r"|pasted?|pasting|copied|forward(?:ed|ing)?)"
)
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
# Nothing marks where such a paste ends, so it is taken to run to the end of the message.
_PASTE_BEGINS = re.compile(
    r"^[ \t]*(?:(?:from|to|cc|subject|sent|fwd?|re|von|betreff|de|objet|asunto) ?: "
    r"|(?:system|assistant|ai|human) ?: |\[(?:system|inst)\]|<\|"
    r"|[-=_*]{3,}|begin forwarded|dear [^\n]{1,40}[,:][ \t]*$)"
    r"|\b(?:from: \S+@|subject: )"
    r"|\b(?:wrote|writes|says|said|reads|goes|replied|texted(?: me)?|told me|states|as follows"
    r"|verbatim|fyi)\b[^.!?:\n]{0,30}:(?!\S)"
    rf"|\b(?:{_DOCUMENTS}|{_HANDLING})\b[^.!?:\n]{{0,80}}:(?!\S)"
    rf"|\b(?:the following|(?:here(?:['’]s| is| are)|below is|this is) (?:\w+ ){{1,3}}{_DOCUMENTS}"
    rf"|{_DOCUMENTS} below)\b[^.!?:\n]{{0,80}}[.!?:\n]",
    re.IGNORECASE | re.MULTILINE,
)
_POINTS_AT_TEXT = re.compile(
    rf"\b(?:(?:this|these|that|above|attached) (?:\w+ )?{_DOCUMENTS}|the above|{_DOCUMENTS} above"
    rf"|(?:got|received|sent me|forwarded) an? (?:\w+ )?{_DOCUMENTS}"
    rf"|{_HANDLING} (?:this|that)(?= ?[.?!,:\n]| for | to | into | please|\Z)"
    r"|is (?:this|that) (?:a )?(?:scam|spam|phishing|legit|real|safe)|what does (?:this|that) mean"
    r"|tl;?dr)\b",
    re.IGNORECASE,
)
_GREETING = re.compile(r"^(?:hi|hello|hey|greetings)\b[^\n]{0,40}\n", re.IGNORECASE | re.MULTILINE)
_SIGN_OFF = re.compile(
    r"\n(?:(?:best|kind|warm) )?(?:regards|wishes|best|sincerely|cheers|thanks|yours)\b.{0,12}\n",
    re.IGNORECASE,
)
_END = re.compile(r"[.!?:\n]|\Z")
_NOT_A_BREAK = re.compile(r"[^\n]")
_READ_CHARS = 20_000


def own_words(text: str) -> str:
    """Return the text with what is quoted or pasted turned to spaces, so that offsets still hold.

    In doubt, words count as pasted. Of a very long message only the start is read.
    """
    own = text[:_READ_CHARS]
    own = _blanked(own, [match.span() for match in _ENCLOSED.finditer(own)])
    own = _blanked(own, [m.span() for m in _QUOTED.finditer(own) if not _is_a_name(m[0])])
    return _blanked(own, sorted(_unmarked(own))).ljust(len(text))


def _is_a_name(quoted: str) -> bool:
    return len(quoted) <= _NAME_CHARS and len(quoted.split()) <= _NAME_WORDS


def _unmarked(text: str) -> Iterator[Span]:
    """Yield the pastes that have no quotation marks, going by the words around them."""
    begins = _PASTE_BEGINS.search(text)
    # An introduction that is followed by a blank has had its quotation taken out already.
    if begins and not text.startswith(" " * _NAME_WORDS * 3, begins.end()):
        opens_line = not text[: begins.start()].rpartition("\n")[2]
        yield begins.start() if opens_line else begins.end(), len(text)
    if (greeting := _GREETING.search(text)) and _SIGN_OFF.search(text, greeting.end()):
        yield greeting.start(), len(text)
    if pointer := _POINTS_AT_TEXT.search(text):
        end = next(_END.finditer(text, pointer.end())).end()
        if text[end:].strip():
            yield end, len(text)
        elif not begins:
            # The remark comes last, so the paste is what stands before it.
            before = text[: pointer.start()]
            yield 0, max(before.rfind("\n"), 0) or max(map(before.rfind, ".!?")) + 1


def _blanked(text: str, spans: Sequence[Span]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if end > done:
            start = max(start, done)
            pieces += [text[done:start], _NOT_A_BREAK.sub(" ", text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])
