"""English wording that marks a message as worth remembering. Other languages match little."""

import re

from memory_plugins._text.words import terms, word_set

PLEASANTRIES = frozenset(
    terms(
        """hi hello hey bye goodbye thanks thank welcome please sorry ok okay yes yeah yep sure wow
        oh cool nice good great awesome amazing glad sounds really totally definitely absolutely
        see hear course relief soon later morning got right fine lot much well
        hiya howdy yo thx cheers hmm lol haha"""
    )
)
GREETINGS = PLEASANTRIES.union(
    terms(
        """afternoon evening night hola buenos buenas días tardes noches gracias adiós tal
        olá oi bom boa dia tarde noite obrigado obrigada tchau bonjour bonsoir salut coucou merci
        revoir beaucoup ciao salve buongiorno buonasera grazie hallo guten gute morgen tag abend
        nacht servus moin danke vielen dank tschüss geht hoi goedemorgen bedankt hej hei tack takk
        kiitos cześć dzień dobry dziękuję ahoj merhaba selam günaydın teşekkürler nasılsın halo
        selamat pagi terima kasih kabar xin chào cảm ơn jambo habari asante namaste γεια καλημέρα
        ευχαριστώ привет приветик здравствуй здравствуйте добрый доброе доброй день утро вечер ночи
        спасибо пока дела свидания привіт добрий дякую שלום תודה مرحبا أهلا السلام عليكم صباح مساء
        الخير شكرا سلام ممنون नमस्ते नमस्कार धन्यवाद 你好吗 您好 早上好 下午好 晚上好 晚安 谢谢你
        再见 こんにちは こんばんは おはようございます ありがとうございます さようなら 안녕하세요
        감사합니다 고마워 สวัสดีครับ สวัสดีค่ะ ขอบคุณ"""
    )
)
"""A message with no other terms than these has no topic."""

_WORD = re.compile(r"[a-z]+|\d+")
_FIRST_PERSON = word_set("i me my mine myself we our")
_TIME = word_set(
    """yesterday today tonight tomorrow ago recently since last next weekend days weeks months years
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb apr jun jul aug sep sept oct nov dec"""
)
_OTHER_TIME = re.compile(r"(?:may \d|this (?:week|month|year|morning)|in (?:19|20)\d\d)")
_QUESTION = re.compile("[?？؟]")
_ONE_QUESTION = re.compile(r"(?:\w+[,!.] )?[^.,;!?？؟。\n]+(?:, \w+)?[?？؟][?!]*")
_SHORT_QUESTION_CHARS = 120
_ASIDE = re.compile(r"\b(?:by the way|btw|speaking of|incidentally|also,|oh,? and)")
_NUMBER = re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice)\b")
_NAME = re.compile(r"(?<=[a-z] )[\"“]?[A-Z][a-z]")
_HABITS = word_set("always never prefer now")
_STANDING = re.compile(
    r"(?:^|[.!] )(?:please )?(?:always|never)\b|from now on"
    r"|\bi(?:['’]ve)? (?:prefer|never|always)\b"
)
_TENTATIVE = word_set("fear fears feared afraid worried scared suspect suspects suspected awaiting")
_OTHER_TENTATIVE = re.compile(
    r"\b(?:(?:could|may|might) (?:be (?!a (?:good|great|nice|fun)|good|great|nice|fun|worth|help"
    r"|useful|interest)|have|lose|need (?:surgery|an? op))|thinks (?:it|i|we|he|she|my|the)\b"
    r"|think (?:i|we)(?:['’]ve| have)? (?:lost|broke|failed|have)|waiting (?:for|on|to hear)"
    r"|(?:is|gone|went) missing|can['’]?t find)"
)
_REVISING = word_set(
    """correction anymore cancelled canceled postponed rescheduled switched quit stopped sold moved
    changed misspoke mistaken outgrew outgrown recovered resolved"""
)
_OTHER_REVISING = re.compile(
    r"\b(?:turn(?:s|ed) (?:out|up)|no longer|any more|after all|g(?:ave|iven) up|false alarm"
    r"|came back|all clear|ruled out|was wrong|my mistake|i meant|called off|broke up|split up"
    r"|fell through|passed away|scratch that|update:)"
    r"|(?:^|[.!?] )(?:actually|no,|wait,|sorry,|(?:good|bad|great) news)"
)
_HINTS_AT_CHANGE = re.compile(
    r"\b(?:is|are|['’]s|am|['’]m) now\b|\bnow (?:i|we|it)\b|\b(?:now|again|instead)(?:[.!]|$)"
)


class Cues:
    """What the wording of a text shows.

    Attributes:
        personal: The speaker talks about themselves.
        timed: It says when something happened.
        standing: It states a rule or a preference: "always…", "I prefer…".
        tentative: It tells of a fear or a guess, which a later message may settle.
        revising: It says that something has changed, or was not as thought.
        hints_at_change: It has a fainter sign of that, such as "now" or "again".
    """

    def __init__(self, text: str) -> None:
        lower = text.lower()
        self.words = set(_WORD.findall(lower))
        self.personal = not self.words.isdisjoint(_FIRST_PERSON)
        self.timed = not self.words.isdisjoint(_TIME) or bool(_OTHER_TIME.search(lower))
        self.standing = not self.words.isdisjoint(_HABITS) and bool(_STANDING.search(lower))
        self._lower = lower

    @property
    def tentative(self) -> bool:
        return not self.words.isdisjoint(_TENTATIVE) or bool(_OTHER_TENTATIVE.search(self._lower))

    @property
    def revising(self) -> bool:
        return not self.words.isdisjoint(_REVISING) or bool(_OTHER_REVISING.search(self._lower))

    @property
    def hints_at_change(self) -> bool:
        return bool(_HINTS_AT_CHANGE.search(self._lower))


def asks(text: str) -> bool:
    """Whether there is a question at or near the end."""
    return bool(_QUESTION.search(text[-200:]))


def is_aside(lower: str) -> bool:
    """Whether something is told in passing, which is how people often bring up their news."""
    return bool(_ASIDE.search(lower))


def has_a_number(text: str) -> bool:
    return bool(_NUMBER.search(text))


def count_names(text: str) -> int:
    """Count the capitalised words inside sentences."""
    return len(_NAME.findall(text))


def is_only_a_question(text: str) -> bool:
    """Whether it is one short question, which tells nothing."""
    return len(text) < _SHORT_QUESTION_CHARS and bool(_ONE_QUESTION.fullmatch(text.strip()))
