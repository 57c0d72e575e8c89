"""Signs that a fact has another name, number or subject than the sentence that it quotes.

None is proof, since a good model translates and works out dates. Each only leads to a question.
"""

import calendar
import re
from itertools import islice, pairwise

from memory_plugins._learning.words import content, is_unspaced, names, numbers, shared, tokens
from memory_plugins._text.words import foreign_stop_terms, terms

_CALENDAR = content(" ".join([*calendar.month_name, *calendar.day_name]))
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b|\b\d\d?\D{1,16}\d{4}\b")
_ABBREVIATION = re.compile(r"\b[A-Z]{2,4}\b")  # NYC may become New York.
_CLAUSE_END = re.compile(r"[,;:，、；]")
_SUBJECT_CHARS, _ARTICLE_CHARS = 6, 3
_ECHO_CHARS, _ECHO_WORDS = 4, 3
# These words show that the writer is the subject. In other languages the LLM is asked instead.
_SPEAKER = frozenset({"i", "we"})


def changes_a_name(fact: str, said: str, heard: set[str], shown: set[str]) -> bool:
    """Whether its names are all new, or one from an old note stands where the user's stood."""
    named = names(fact) - _CALENDAR
    # A language that writes "Der Nutzer" gives every noun a capital, so capitals prove nothing.
    capitalises_nouns = bool(names(" ".join(fact.split()[:2])) - shown)
    if named and not (capitalises_nouns or _ABBREVIATION.search(said) or shared(named, shown)):
        return True
    unsaid, lost = named - shared(named, heard), names(said) - shared(names(said), content(fact))
    return not _words_before(unsaid, fact).isdisjoint(_words_before(lost, said))


def changes_a_number(fact: str, said: str, heard: set[str]) -> bool:
    """Whether it has a number that nobody said, and lacks one that was said."""
    unsaid = _figures(_DATE.sub(" ", fact)) - _figures(" ".join(heard))
    return bool(unsaid and _figures(said) - _figures(fact))


def is_said_of_another(fact: str, said: str, quote: str) -> bool:
    """Whether the sentence seems to have another subject, which the fact leaves out."""
    return _echoes_a_third_person(fact, said, quote) or _drops_a_person(fact, quote or said)


def _echoes_a_third_person(fact: str, said: str, quote: str) -> bool:
    """Whether the sentence has the fact's very predicate, after some other word.

    A fact is in the third person. So if the user wrote "is allergic" or "vive en Madrid" just as
    the fact does, they were probably writing about someone else.
    """
    words, heard = tokens(fact), tokens(said)
    for start in range(_subject_length(words) + 1):
        predicate = words[start:]
        echo = predicate[: _ECHO_CHARS if predicate and is_unspaced(predicate[0]) else _ECHO_WORDS]
        if echo and (at := _place(echo, heard)) is not None:
            subject, lead = " ".join(words[:start]), heard[_clause_start(said, quote) : at]
            keeps_its_subject = shared(content(subject), content(said))
            if keeps_its_subject or content(words[0]) & names(said) or lead[-1:] == ["i"]:
                return False
            if subject.endswith("user") and re.fullmatch(r"(?!was)\w+s", echo[0]):
                return True
            # In "Tiene un perro" the first word is no subject, and what follows it is no verb.
            lacks_a_verb = len(echo) < 2 or (start == 1 and len(echo[0]) <= _ARTICLE_CHARS)
            idle = foreign_stop_terms(said).union(terms(fact))
            return (subject == "user" or not lacks_a_verb) and _has_a_subject(lead, idle)
    return False


def _has_a_subject(lead: list[str], idle: frozenset[int]) -> bool:
    """Where verbs do not show the person, some word before them must be able to name one."""
    long = (word for word in lead if is_unspaced(word) or len(word) > _ARTICLE_CHARS)
    telling = [word for word in long if not idle.issuperset(terms(word))]
    # Among several characters, one alone is most often half of a word such as "now".
    least = 2 if len(lead) > 2 and is_unspaced(lead[0]) else 1
    return len(telling) >= least and _SPEAKER.isdisjoint(lead)


def _drops_a_person(fact: str, quote: str) -> bool:
    """Whether it opens like "My flatmate Omar", and all that the fact takes from it comes after."""
    words = content(fact)
    for role, name in islice(pairwise(re.findall(r"\w+", quote)), 1, 3):
        if role.islower() and len(role) > _ARTICLE_CHARS and name.istitle():
            is_dropped = not shared(content(quote[: quote.index(name) + len(name)]), words)
            is_the_rest = shared(words, content(quote)) and _SPEAKER.isdisjoint(tokens(quote))
            return bool(is_dropped and is_the_rest)
    return False


def _figures(text: str) -> set[str]:
    """Return the numbers without their thousands, since a model may write "50k" as 50,000."""
    return {number.removesuffix("000") for number in numbers(text)}


def _subject_length(words: list[str]) -> int:
    """Return how many tokens the word for the user can take, as in "El usuario" or "ユーザーは"."""
    first = words[0] if words else ""
    return _SUBJECT_CHARS if is_unspaced(first) else 2 if len(first) <= _ARTICLE_CHARS else 1


def _clause_start(said: str, quote: str) -> int:
    """Return how many tokens stand before the clause in which the quotation starts."""
    at, start = _place(tokens(quote), tokens(said)) or 0, 0
    for clause in _CLAUSE_END.split(said):
        if (end := start + len(tokens(clause))) > at:
            break
        start = end
    return start


def _place(run: list[str], words: list[str]) -> int | None:
    return next((at for at in range(len(words)) if words[at : at + len(run)] == run), None)


def _words_before(stems: set[str], text: str) -> set[str]:
    return {before for before, word in pairwise(tokens(text)) if content(word) & stems}
