"""Finding the replies that repeat what is being forgotten.

Words alone prove little, so the closer a reply is linked to a record, the fewer it needs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from memory_plugins._memory.backlog import role_of
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text import roles
from memory_plugins._text.passages import Span
from memory_plugins._text.runs import LABELS, Run
from memory_plugins._text.wording import Likeness, Wording, common_terms, keys, without_subject
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry


def telling_words(text: str) -> set[int]:
    """Return the terms that show where a text came from, which common words do not."""
    return set(terms(text)) - common_terms()


def _frame(turn: Entry, *, with_error: bool = False) -> set[str]:
    """Return the words that every such run of a tool has, which nobody said."""
    if turn.role != "tool":
        return set()
    run = Run.read(turn.name or "", turn.content)
    error = keys(run.output) - keys(run.call) if with_error and turn.failed else set()
    return keys(" ".join([run.name, *run.arguments, *LABELS])) | error


@dataclass(eq=False)
class Subject:
    """A turn or a fact whose words are looked for.

    Attributes:
        versions: What it held before each edit, oldest first, and then the record itself.
        said_in: The turn itself, or the turns in which the fact was said.
        shown_in: The other records through which a model may have seen it.
        without: The keys of the words that are not looked for.
        quoted: Words in which the fact was said, beyond its own.
    """

    versions: Sequence[Entry]
    said_in: Sequence[Entry]
    shown_in: Collection[str] = ()
    without: Collection[str] = ()
    quoted: list[str] = field(default_factory=list)

    @property
    def record(self) -> Entry:
        return self.versions[-1]

    @cached_property
    def wording(self) -> Wording:
        return self.add_to(Wording())

    def add_to(self, wording: Wording) -> Wording:
        texts = [version.content for version in self.versions]
        said = " ".join(turn.content for turn in self.said_in)
        if self.record.kind == "fact" and self.record.origin == "learned":
            texts[0] = without_subject(texts[0], said)
        for text in (*texts, *self.quoted):
            wording.add(text, {*self.without, *_frame(self.record)}, said)
        return wording


class Echo(NamedTuple):
    """Where a reply repeats a wording. `direct` says that it answered the turn, or was shown it."""

    reply: Entry
    wording: Wording
    spans: list[Span]
    direct: bool


class _Chat:
    """What the model had before it at one point of a session."""

    def __init__(self) -> None:
        self.questions: list[Entry] = []
        self.is_answered = False
        self.known: set[Subject] = set()
        self.unread: list[Subject] = []
        self.wordings = {"turn": Wording(), "fact": Wording()}
        self.asked: set[str] = set()
        self.unread_questions: list[Entry] = []

    def read_subjects(self) -> None:
        """Read the subjects' words. It is put off, since a reply that is deleted needs none."""
        while self.unread:
            subject = self.unread.pop()
            subject.add_to(self.wordings[subject.record.kind])

    def read_questions(self) -> None:
        while self.unread_questions:
            self.asked |= keys(self.unread_questions.pop().content)


def find(
    memory: WorkingSet,
    subjects: Sequence[Subject],
    going: Collection[str],
    *,
    anywhere: Iterable[Subject] = (),
    spared: Callable[[Wording, str, set[str]], bool] | None = None,
) -> Iterator[Echo]:
    """Yield the echoes in the replies and tool results that are not `going` already.

    The subjects in `anywhere` are also looked for in the replies that have no link to them.
    `spared` is as in `Wording.find`.
    """
    said: dict[str, list[Subject]] = defaultdict(list)
    seen: dict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        for turn in subject.said_in:
            said[turn.id].append(subject)
        for id in {subject.record.id, *subject.shown_in, *(t.id for t in subject.said_in)}:
            seen[id].append(subject)
    unlinked = Wording()
    for subject in anywhere:
        subject.add_to(unlinked)
    since = min((e.order for s in subjects for e in (s.record, *s.said_in)), default=None)
    chats: dict[str | None, _Chat] = defaultdict(_Chat)
    turns = _TurnsToSearch(memory)
    turns.add_sessions(memory.timeline.all_sessions() if unlinked.all else ())
    turns.add_linked_to(seen)
    for turn in turns:
        chat, role = chats[turn.session_id], role_of(turn)
        if role in memory.policy.user_roles and turn.origin != "edit":
            chat.questions = [turn] if chat.is_answered else [*chat.questions[-20:], turn]
            chat.is_answered = False
            new = {s for id in (turn.id, *turn.shown) for s in seen.get(id, ())} - chat.known
            chat.known |= new
            chat.unread += new
            if turn.id not in said and turn.id not in going:
                chat.unread_questions.append(turn)
        elif role not in (*memory.policy.user_roles, *roles.SYSTEM):
            chat.is_answered = True
            is_later = since and turn.order >= since
            if (
                turn.id in going
                or turn.id in said
                or not (chat.known or (unlinked.all and is_later))
            ):
                continue
            chat.read_subjects()
            # A regenerated reply comes later than the questions that followed its own.
            parent = memory.entries.get(turn.follows or "")
            is_apart = parent and role_of(parent) in memory.policy.user_roles
            is_apart = is_apart and all(parent is not each for each in chat.questions)
            questions = [parent] if parent and is_apart else chat.questions
            searches = [*_searches(chat, questions, said, seen)]
            searches += [_Search(unlinked, Likeness.MOST, chat.asked)] if is_later else []
            for wording, least, ignored, direct in searches:
                if not wording.may_be_in(turn.content):
                    continue
                chat.read_questions()
                rule = None if direct else spared
                if frame := _frame(turn, with_error=True):
                    ignored = {*ignored, *frame}
                if spans := wording.find(turn.content, least, ignored=ignored, spared=rule):
                    seen[turn.id] = list(chat.known)  # The reply itself may have been shown later.
                    turns.add_linked_to([turn.id])
                    yield Echo(turn, wording, spans, direct)


class _Search(NamedTuple):
    wording: Wording
    least: Likeness
    ignored: Collection[str] = ()
    direct: bool = False


def _searches(
    chat: _Chat,
    questions: Sequence[Entry],
    said: dict[str, list[Subject]],
    seen: dict[str, list[Subject]],
) -> Iterator[_Search]:
    """Yield what to look for in a reply, and how much of it must be there.

    Words that the user also said in other turns are ignored, unless the reply has a whole fact.
    """
    for question in questions:
        for subject in said.get(question.id, ()):
            yield _Search(subject.wording, Likeness.WORD, direct=subject.record.kind == "turn")
        for subject in (s for id in question.shown for s in seen.get(id, ())):
            if subject.record.kind == "turn" and subject.record.id in question.shown:
                yield _Search(subject.wording, Likeness.PHRASE, chat.asked, direct=True)
    yield _Search(chat.wordings["turn"], Likeness.MOST, chat.asked)
    yield _Search(chat.wordings["fact"], Likeness.PHRASE, chat.asked)
    yield _Search(chat.wordings["fact"], Likeness.ALL)


class _TurnsToSearch:
    """The turns of some sessions in order, on every branch and with their earlier wordings.

    Sessions can be added during the search, as it finds replies that were shown in others.
    """

    def __init__(self, memory: WorkingSet) -> None:
        self._memory = memory
        self._sessions: set[str | None] = set()
        self._heap: list[tuple[tuple[int, int, str], tuple[int, int, str], Entry]] = []

    def __iter__(self) -> Iterator[Entry]:
        while self._heap:
            yield heappop(self._heap)[-1]

    def add_linked_to(self, ids: Iterable[str]) -> None:
        """Add the sessions in which these records were said or shown."""
        for id in ids:
            entries = [self._memory.entries.get(id), *self._memory.shown_with(id)]
            self.add_sessions(e.session_id for e in entries if e and e.kind == "turn")

    def add_sessions(self, sessions: Iterable[str | None]) -> None:
        for session in set(sessions) - self._sessions:
            self._sessions.add(session)
            for turn in self._memory.timeline.all_versions(session):
                # An earlier wording takes the place of the turn that it belongs to.
                current = self._memory.entries.get(turn.superseded_by or "", turn)
                place = current.order if turn.origin == "edit" else turn.order
                heappush(self._heap, (place, turn.order, turn))
