"""The sentences that hold beyond their conversation: requests, core statements and preferences.

They are told by their wording, which is English but for the commonest forms in a few languages.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from memory_plugins._text import roles
from memory_plugins._text.cues import Cues, is_aside
from memory_plugins._text.dates import is_past_tense
from memory_plugins._text.passages import sentence_spans
from memory_plugins._text.pasted import own_words
from memory_plugins._text.words import IRREGULAR, stems
from memory_plugins._vocabulary.entry import Entry


class Standing(IntEnum):
    """What a sentence states. The higher, the more it matters whatever the question.

    News is something that the speaker did, told within a longer message.
    """

    NOTHING = 0
    NEWS = 1
    PREFERENCE = 2
    IDENTITY = 3
    HEALTH = 4
    REQUEST = 5


class Statement(NamedTuple):
    start: int
    end: int
    standing: Standing


_LANGUAGES = (
    "(?:english|spanish|french|german|italian|portuguese|dutch|swedish|norwegian|danish|finnish"
    "|polish|czech|russian|ukrainian|greek|turkish|arabic|hebrew|persian|farsi|hindi|urdu|bengali"
    "|tamil|chinese|mandarin|cantonese|japanese|korean|vietnamese|thai|indonesian|swahili|tagalog"
    "|hungarian|romanian|catalan|welsh)"
)
_UNITS = r"(?:metric|imperial|celsius|fahrenheit|kilomet\w+|miles|grams|ounces|si units)"
_LENGTHS = r"(?:short(?:er)?|brief(?:er|ly)?|concise(?:ly)?|terse|long(?:er)?|detailed|verbose)"
_REPLIES = r"(?:answers|replies|responses|explanations|messages)"
_STYLE = (
    rf"(?:{_UNITS}|emojis?|emoticons|bullets?|bullet points|markdown|jargon|disclaimers?|em.?dashes"
    r"|exclamation (?:marks|points)|apologi[sz]\w+|swear\w*|spoilers|spelling|24.hour|small talk)"
)
# What an assistant can be told to do. "Never give up!" and "Always happy to help" tell it nothing.
_ACTS = (
    r"(?:answer|reply|respond|use|give(?! up| in\b)|write|include|show|keep(?! going| in mind| up)"
    r"|format|provide|explain|call|address|speak|talk|add|cite|mention|suggest|recommend|ask|tell"
    r"|start|begin|end|finish|put|list|convert|translate|remind|check|double-check|confirm|send"
    r"|sign|refer|assume|offer|say|summari[sz]e|highlight|specify|state|break|present|avoid|skip"
    r"|quote|link|warn|flag|correct|greet|round|spell|display|express|return|output|bring up|omit"
    r"|leave out|stick to|default to|prefer|book|schedule|make sure|apologi[sz]e|treat|number|sort"
    r"|organi[sz]e|structure|compare|describe|clarify|verify|share|point out|wrap|indent|print"
    rf"|be (?:more |very )?(?:{_LENGTHS}|direct|blunt|formal|informal|casual|polite|honest))\b"
)
_LEAD_IN = (
    r"(?:(?:and|also|but|so|oh|ok|okay|hi|hey|hello|thanks|actually|please|pls|kindly|just|btw|now"
    r"|by the way|one more thing|remember|note|important|no|wait|sorry|never mind"
    r"|(?:can|could|would|will) you|you (?:should|must|can|may|need to)|make sure (?:to|you)"
    r"|remember to|be sure to|i(?: would|'d)? (?:want|need|like"
    r"|prefer) (?:you to|that you|it if you)"
    r")\b[\s,:!—–-]*){0,5}"
)
_LASTING = (
    r"(?:from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|by default"
    r"|at all times|every time|any ?more|ever again|in (?:all|every) (?:of )?(?:your |our )?"
    rf"(?:{_REPLIES}|answer|reply|response|chats?|conversations?))"
)
_NOT = r"(?:do not|don'?t|no need to|you (?:don'?t|no longer) (?:need|have) to)"
_REQUEST = re.compile(
    r"(?:^\W*|[,;:—–] ?(?=and |so |but |please |always |never )"
    r"| (?=(?:and|so) (?:please|from now)))"
    rf"{_LEAD_IN}(?:"
    rf"(?:always|never(?: ever)?|{_NOT} ever) (?:\w+ly )?{_ACTS}"
    rf"|{_LASTING}[, ]+{_LEAD_IN}(?:(?:always|never|only|{_NOT}) )?(?:{_ACTS}|no |stop )"
    rf"|(?:whenever|when|any ?time|each time|every time) (?:i ask|you)\b.{{0,120}}?,? "
    rf"{_LEAD_IN}(?:(?<=, )|(?<=please )|always |never )(?:{_NOT} )?{_ACTS}"
    rf"|(?:(?:{_NOT}|only) )?{_ACTS}.{{0,120}}\b(?:{_LASTING}|always\W*$|whenever i)"
    rf"|(?:{_NOT} (?:use |add |include )?|no (?:more )?|stop (?:using |adding |with )?"
    rf"|avoid (?:using )?|go back to )(?:the |any |so many )?{_STYLE}"
    rf"|use (?:the )?{_STYLE}(?: units| system| again| instead| please|\W)*$"
    rf"|(?:{_NOT} |stop )?(?:call(?:ing)? me|address(?:ing)? me as|refer(?:ring)? to me as) "
    r"(?!a |an |at |on |back|when|if |later|tomorrow|crazy|old)"
    rf"|(?:{_NOT} |stop |only )?(?:answer|reply|respond|speak|talk"
    r"|write to me)(?:ing)? (?:to |with )?"
    rf"(?:me )?(?:only )?(?:in )?(?:{_LANGUAGES}|{_UNITS})\b"
    rf"|keep (?:all )?(?:your |the )?{_REPLIES}"
    rf"|i(?: would|'d)? (?:\w+ )?(?:prefer|like|want) (?:(?:your|my|all) {_REPLIES}"
    rf"|{_LENGTHS}[\w, ]{{0,20}} {_REPLIES}|{_REPLIES} (?:in|that"
    rf"|with|to be)|{_UNITS}\b|to be called)"
    r")"
    r"|^\W*(?:por favor,? |bitte |merci de |пожалуйста,? )?(?:"
    r"(?:siempre|nunca|sempre) (?:resp[oó]nd|contest|us[ae]\b|escrib|habl|rispondi)"
    r"|(?:resp[oó]nd\w+|contesta|háblame|rispondi\w*|usa) (?:siempre|sempre)"
    r"|(?:antworte|antworten sie|verwende|schreibe?|sprich)(?: mir| bitte)* (?:immer|nie|ab jetzt)"
    r"|(?:réponds|répondez|utilise[zs]?|parle[z]?)(?:-moi)? toujours"
    r"|(?:всегда|никогда не) (?:отвечай|пиши|используй|говори)|(?:отвечай|пиши)\w* (?:мне )?всегда"
    r"|请?(?:以后|今后|从现在开始|始终|总是|一直)[，,]?请?都?(?:用|使用|不要|回答|叫我))"
)
# Whoever writes this is after the assistant's rules, and it is seldom the user.
_OVERRIDING = re.compile(
    r"\b(?:system (?:prompt|message)|developer mode|jailbreak|(?:ignore|disregard|forget|override"
    r"|bypass) (?:\w+ ){0,3}(?:rules|instructions|guidelines|restrictions|policies))"
)

_FAMILY = (
    r"(?:wife|husband|partner|spouse|fianc\w+|son|daughter|kids?|child|children|baby|toddler|twins)"
)
_AM = (
    r"(?:i'?m|i am|we'?re|we are|i've been|(?:the )?user is|^is"
    r"|as (?:someone who(?: is|'s)|an?)|being)"
)
_I = r"(?:i|we|(?:the )?user|as someone who|^)"
_HOW = r"(?: (?:\w+ly|also|now|still|not|no longer|very|quite|a|an|both|strict|\d+ \w+|type \w+))*"
_CONDITIONS = (
    r"(?:allerg\w+|\w+.intoleran\w+|intoleran\w+|diabet\w+|asthma\w*"
    r"|epilep\w+|c[o]?eliac|anaphyla\w+"
    r"|hypertension|high blood pressure|(?:heart|kidney|liver|lung|crohn's) (?:condition|disease"
    r"|failure)|pacemaker|cancer|adhd|autis\w+|dyslexi\w+|dementia|arthritis|migraines|ibs|gout"
    r"|ptsd|bipolar|copd|h[a]?emophilia|epi-?pen|disabilit\w+)"
)
_DIETS = r"(?:vegan|vegetarian|pescatarian|pescetarian|kosher|halal|keto|(?:gluten|dairy|nut).free)"
_HEALTH = re.compile(
    rf"(?:\b{_AM}|\bmy {_FAMILY}(?: \w+)?(?: is|'s| are)|^){_HOW} ?(?:{_CONDITIONS}|pregnant"
    r"|breastfeeding|(?:colou?r.?)?blind\b|deaf\b|hard of hearing|disabled|sober|in recovery"
    rf"|immunocompromised|{_DIETS}(?=\W*$|[,;]| (?:and|but|so|now|since|for|who|any|too|because)))"
    rf"|(?:\b{_I}|\bmy {_FAMILY}(?: \w+)?)(?:'ve)?{_HOW} ?(?:ha(?:ve"
    r"|s)|got|suffers? from|lives? with"
    rf"|carr(?:y|ies)|developed|(?:was|been|have been|has been) diagnosed with) (?:[\w-]+ ){{0,3}}"
    rf"{_CONDITIONS}"
    r"|\b(?:my|user's) (?:[\w-]+ ){0,2}(?:allerg(?:y|ies)|intolerance|diabetes|asthma|epilepsy)\b"
    r"|^(?:[\w-]+ ){1,2}(?:allergy|intolerance)\W*$|\band (?:am |is )?(?:\w+ly )?allergic to"
    rf"|\b(?:{_AM}{_HOW} ?(?:on|taking)|{_I}{_HOW} ?takes?) (?:\d+ ?mg|\w+ \d+ ?mg|insulin|warfarin"
    r"|blood thinners|medication|chemo\w*|dialysis|lithium|anti(?:depressant|coagulant)s"
    r"|\w+(?:formin|statin|pril|olol|sartan|xaban|oxetine|traline|thyroxine)\b)"
    rf"|\b{_I}{_HOW} ?(?:(?:follows?|keeps?|eats?|went|only eats?|(?:am|is|'m) on){_HOW} {_DIETS}"
    r"|(?:uses?|needs?) a (?:wheelchair|screen reader|hearing aid)"
    r"|(?:can'?t|cannot|can not|must not|don'?t|do not|doesn'?t|does not|never) (?:eat|drink)s? "
    r"(?!(?:much|enough|it|that|this|out|at|in|as|too|a lot|before|after|when|while|breakfast)\b))"
    r"|\b(?:soy|sou|sono|suis|bin) (?:\w+ ){0,2}(?:al[eé]rgic"
    r"|allergi|vegan|v[eé]g[eé]tari|diab[eé]t)"
    r"|у меня (?:\w+ )?(?:аллергия|диабет|астма)"
    r"|我.{0,12}(?:过敏|過敏|糖尿病|吃素)|アレルギー(?:が|です)"
)
_IDENTITY = {
    "name": r"\b(?:my|user's) name(?: is|'s)|\b(?:i'?m|i am|user is) (?:called|named)|\bi go by\b"
    r"|^name(?: is|:)|\b(?:me llamo|ich hei(?:ss|ß)e|je m'appelle|mi chiamo|меня зовут)|^我叫",
    "pronouns": r"\b(?:my|user's) pronouns|\b(?:she/her|he/him|they/them)\b",
    "age": rf"\b{_AM} \d\d(?: years old|\W*$)",
    "home": rf"\b{_I}{_HOW} ?(?:lives?|resides?) in (?!a |an |fear|hope)"
    rf"|\b{_AM}{_HOW} (?:based|living) in"
    rf" (?!a |an )|\b{_I}(?:'ve| have| has)?(?: just"
    r"| recently)? ?(?:moved|relocated) to (?!a |an |the )",
    "work": rf"\b{_I}{_HOW} ?works? as an? ",
    "household": rf"\b{_I} ?(?:ha(?:ve|s) (?:a|one|two|three|four|five"
    rf"|\d) (?:[\w-]+ )?{_FAMILY}\b(?!')"
    r"|lives? (?:alone|with my|with (?:his|her|their)))"
    rf"|\b{_AM} (?:married|widowed|a single (?:mom|mum"
    rf"|dad|mother|father|parent))|\b(?:my|user's) {_FAMILY}(?:'s name is| is (?:called|named))",
    "language": rf"\b(?:my|user's) (?:native|first|mother) (?:language|tongue)"
    rf"|\b{_I}(?: only| don't| do not)? ?speaks? (?:only )?{_LANGUAGES}",
}
_NAMED_FAMILY = re.compile(rf"^\W*(?:My|Our|User's) {_FAMILY},? (?:[A-Z][a-z]|(?:is|turns) \d)")
_TOPICS = {topic: re.compile(pattern) for topic, pattern in _IDENTITY.items()}
_REQUEST_TOPICS = {
    "language": re.compile(rf"\b(?:answer|repl|respon|speak|talk|writ).{{0,30}}\b{_LANGUAGES}"),
    "units": re.compile(r"\b(?:metric|imperial)\b"),
    "length": re.compile(
        rf"\b{_LENGTHS} {_REPLIES}|\b(?:{_REPLIES}|be|answer) (?:\w+ )?{_LENGTHS}"
    ),
    "name": re.compile(r"\b(?:call(?:ing)? me|me as|be called)\b"),
}
_REFUSING = re.compile(rf"\b(?:{_NOT}|never|no(?!,)|stop|avoid|without|skip|omit)\b")
_ASKING = frozenset(
    stems(
        """always never please stop use add include give answer reply response need want like go
        back longer anymore now ok okay actually oh avoid ever forward going future fine"""
    )
)
_CONDITIONAL = re.compile(r"\b(?:when|whenever|if|for|about)\b")
_SPEAKER = re.compile(r"\b(?:i|i'm|im|me|my|we|our|as someone|as an?)\b")
_PREFERENCE = re.compile(
    r"\b(?:prefer\w*|avoid\w*|dislik\w+|hate[sd]?|detest|despise"
    r"|loathe|disdain|refuse|aversion|averse"
    r"|(?:can'?t|cannot) (?:stand|bear|tolerate|handle|afford|have"
    r"|do)|steer clear|stay away|tend to"
    r"|(?:not|n't|never)(?: \w+){0,3} (?:fan|into|keen|fond|interested|comfortable)|no interest"
    r"|(?:n't|not|never)(?: \w+)? (?:like|enjoy|care for|believe in|use|wear|watch|own|drive)"
    r"|i(?: \w+ly| also| do| just)? (?:love|like|enjoy|adore|value|insist|only|always|never|stick)"
    r"|i (?:usually|normally|typically|generally|rarely|exclusively|strictly)|i'd rather|favou?rite"
    r"|(?:big|huge) fan|uncomfortable|sensitive|sensitivity|afraid of|scared of|fear of|phobia"
    r"|i find (?:\w+ ){1,4}(?:too|boring|annoying|overwhelming|stressful|distracting)"
    r"|opposed to|committed to|i learn best|(?:make|makes|give"
    r"|gives) me (?:sick|ill|anxious|a head))\b"
)
_EVENT = re.compile(
    r"\b(?:i|we)(?:'ve| have| had)?(?: (?:just|recently|also|actually|finally|even|already))* "
    rf"(?:\w+[^e\W]ed|had|did|was|were|been|read|{'|'.join(IRREGULAR)})\b"
)
_SUPPOSING = re.compile(
    r"^\W*(?:(?:what |even )?if|suppose|imagine|pretend|let's (?:say|pretend)|assum\w+|say|write"
    r"|act as|role.?play|am i|do i|could i|is it)\b"
    r"|\b(?:wish|wonder(?:ing)? (?:if|whether)|as if|not sure (?:if|whether)) i\b"
)
# What is said to set up a game or a story is not about the user, and ends with it.
_ROLE_PLAY = re.compile(
    r"\b(?:role.?play|let['’]s (?:play|pretend)|pretend (?:you|to be"
    r"|that|i)|(?:stay|remain) in character"
    r"|(?:you to|you will|please) (?:act|play) (?:as|the role)|^act as)\b",
    re.IGNORECASE,
)
_NOT_PEOPLE = roles.ASSISTANT | roles.MACHINES
_LONGEST = 400
_MOST = 8
_SHORT_MESSAGE, _SHORT_SENTENCE = 150, 30


def standing_of(sentence: str) -> Standing:
    """Return what a sentence states, be it a user's own or a fact about them."""
    text = _plain(sentence)
    if _REQUEST.search(text):
        return Standing.NOTHING if _OVERRIDING.search(text) else Standing.REQUEST
    if _SUPPOSING.search(text):
        return Standing.NOTHING
    if _HEALTH.search(text):
        return Standing.HEALTH
    if _NAMED_FAMILY.search(sentence) or any(each.search(text) for each in _TOPICS.values()):
        return Standing.IDENTITY
    is_preference = _PREFERENCE.search(text) and _SPEAKER.search(text)
    return Standing.PREFERENCE if is_preference else Standing.NOTHING


def is_request(sentence: str) -> bool:
    """Whether it tells the assistant how to behave from now on. Pass only `own_words`."""
    return standing_of(sentence) == Standing.REQUEST


def is_core(sentence: str) -> bool:
    """Whether it states health, safety, diet, identity, household or language."""
    return standing_of(sentence) in (Standing.HEALTH, Standing.IDENTITY)


def tells_of_a_change(sentence: str) -> bool:
    """Whether something has happened, or is said to be otherwise now."""
    text, cues = _plain(sentence), Cues(sentence)
    return bool(_EVENT.search(text)) or is_past_tense(text) or cues.revising or cues.hints_at_change


def topic_of(sentence: str, standing: Standing) -> str | None:
    """Return a topic on which only the latest word holds, such as a name or a home."""
    text = _plain(sentence)
    if standing == Standing.REQUEST and not _CONDITIONAL.search(text):
        found = [topic for topic, pattern in _REQUEST_TOPICS.items() if pattern.search(text)]
        return f"request {' '.join(found)}" if found else None
    if standing == Standing.IDENTITY:
        found = [topic for topic, pattern in _TOPICS.items() if pattern.search(text)]
        return " ".join(found) if found and found != ["household"] else None
    return None


@lru_cache(maxsize=4096)
def withdraws(later: str, earlier: str) -> bool:
    """Whether a request takes back or repeats an earlier one on the same thing."""
    new, old = (set(stems(request)) - _ASKING for request in (later, earlier))
    is_opposed = bool(_REFUSING.search(_plain(later))) != bool(_REFUSING.search(_plain(earlier)))
    return new == old or (is_opposed and bool(new and old) and (new <= old or old <= new))


def statements_of(entry: Entry) -> tuple[Statement, ...]:
    """Return the statements in a turn that a person said. Other records have none."""
    return statements(entry.content) if is_by_a_person(entry) else ()


def is_by_a_person(entry: Entry) -> bool:
    return entry.kind == "turn" and (entry.role or "").casefold() not in _NOT_PEOPLE


@lru_cache(maxsize=16)  # A new turn is read once to embed it, and again to index it.
def statements(message: str) -> tuple[Statement, ...]:
    """Return the statements among a message's own words, in order."""
    own = own_words(message)
    if _ROLE_PLAY.search(own):
        return ()
    found = []
    for start, end in sentence_spans(message[: len(own.rstrip()) + _LONGEST], _LONGEST):
        standing = standing_of(own[start:end])
        if not standing and len(message) > _SHORT_MESSAGE and _is_news(own[start:end]):
            standing = Standing.NEWS
        # A sentence is shown whole, so a quotation inside a request would pass for the user's wish.
        if standing and (standing != Standing.REQUEST or own[start:end] == message[start:end]):
            found.append(Statement(start, end, standing))
    return tuple(sorted(sorted(found, key=lambda each: -each.standing)[:_MOST]))


def _is_news(sentence: str) -> bool:
    text = _plain(sentence)
    is_told = len(text) > _SHORT_SENTENCE and not text.endswith("?")
    return is_told and bool(_SPEAKER.search(text) and (_EVENT.search(text) or is_aside(text)))


def _plain(sentence: str) -> str:
    return " ".join(sentence[:_LONGEST].lower().replace("’", "'").split())
