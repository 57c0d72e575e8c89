"""The word lists behind the checks on facts. They are fullest for English.

Patterns match text that has been through `words.expanded`. In a list, `_` stands for a space.
"""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _any(phrases: str) -> str:
    return rf"\b(?:{'|'.join(phrases.split()).replace('_', ' ')})\b"


# Words that carry no claim.

USER = _set(
    "user client customer usuario usuaria usuário usuária utilisateur utilisatrice utente "
    "nutzer nutzerin benutzer benutzerin gebruiker użytkownik пользователь пользователя "
    "kullanıcı المستخدم उपयोगकर्ता"
)
_NEGATIONS = (
    "not no never none nothing neither nor without nunca não sin ne pas jamais non nicht "
    "kein keine keinen nie niet geen не нет لا नहीं"
)
NEGATION = re.compile(_any(_NEGATIONS) + "|[不没沒]|ない|ません|않|ไม่")
GRAMMAR = (
    USER
    | _set(_NEGATIONS)
    | _set(
        "a an the i me my mine myself we us our you your he him his she her it its they them their "
        "this that these those there here who whom whose what which when where why how am is are "
        "was were be been being do does did have has had having will would shall should can could "
        "may might must of in on at to for from with by as about into over than up out off and or "
        "but so if because since while also too very really just now still currently any some all "
        "anymore longer more please yes actually "
        "el la los las un una de del en es y que mi su al con por para se le les une des du et est "
        "je j l d mon ma mes sa à au il elle der das den dem ein eine einen ist und ich "
        "mein meine im mit o os um uma em é e di è het een я в на и у с"
    )
)
UNSPACED_GRAMMAR = re.compile(
    "用户|用戶|ユーザー?|사용자[는가의]?|ผู้ใช้|です|ます|[我私的了是在はがをにのでと]"
)
# What a fair paraphrase adds, and says nothing of a fact's topic.
FRAMING = _set(
    "like love enjoy prefer want need own use name call known get go take make keep start play "
    "hate dislike favorite new old year time usually always often regularly recently plan"
)
FILLER = _set(
    "ok okay k kk thanks thank thx ty much lot many cheers hi hello hey bye goodbye good morning "
    "evening night great cool nice fine perfect awesome lol haha hmm got see sounds alright oh wow "
    "sure gracias hola vale merci bonjour danke hallo obrigado grazie ciao спасибо привет 谢谢 你好"
)
# With the filler and the moods, these make up talk about the conversation itself.
CHAT = _set(
    "talk chat say tell ask answer question repeat explain mean understand follow sense "
    "forget mind ignore worries problem wait hang let try later soon tomorrow funny "
    "hilarious joke clever smart interesting amazing brilliant helps useful appreciate true fair "
    "enough pretty point know think guess agree anyway makes"
)
MOODS = _set(
    "bored tired sleepy exhausted hungry thirsty happy glad sad excited angry annoyed frustrated "
    "confused curious sorry grateful busy back away late ready well feel feeling bit little right "
    "today tonight moment minute day long ugh helpful idea"
)
SMALL_TALK = re.compile(
    r"\A(?:the )?weather |\b(?:conversation|answer|response|advice|it|that)\b.* helpful\W*\Z"
    r"|\A(?:the )?user (?:is )?"
    + _any(r"(?:ask\w*|wonder\w*|wants_to_know)_(?:about|how|what|whether|if|why|who|when|where)")
)

# Words that stand for one another.

NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        "two three four five six seven eight nine ten eleven twelve".split(),  # noqa: SIM905
        start=2,
    )
}
IRREGULAR = {
    form: forms.split("/")[0]
    for forms in _set(
        "go/goes leave/left "
        "child/children/kid/kids mother/mum/mom father/dad bike/bicycle/cycle/cycles/cycling "
        "favorite/favourite color/colour allergy/allergic/allergies"
    )
    for form in forms.split("/")
}
TOPICS = tuple(
    map(
        _set,
        (
            "live move relocate reside based home address",
            "work job employer employed hired career profession joined promoted retired",
            "commute bike tram bus train drive walk",
            "vegan vegetarian pescatarian meat diet",
            "married single divorced engaged widowed wife husband",
            "age aged old turned",
        ),
    )
)

# Who a clause is about, and whether it tells or asks.

RELATION = re.compile(
    _any(
        "mother mum mom father dad parents? sisters? brothers? sons? daughters? wife husband "
        "spouse partner girlfriend boyfriend fianc[eé]e? cousin aunt uncle niece nephew "
        "grand(?:ma|pa|mother|father) friends? neighbou?rs? boss manager colleagues? co-?workers? "
        "(?:room|flat|house)mate landlord kids? child children "
        "madre padre herman[oa] hij[oa] amig[oa] espos[oa] mère père sœur frère fils fille amie? "
        "mutter vater schwester bruder sohn tochter freund(?:in)? sorella fratello irmão? "
        "мама папа сестра брат сын дочь друг жена муж"
    )
    + "|妈妈|爸爸|姐姐|妹妹|哥哥|弟弟|朋友|儿子|女儿"
)
OTHER_PERSON = re.compile(
    r"\A(?:(?:"
    + _any(r"my our a the mis? ma mon meine? mi[ao] meu minha мо[йя]")
    + rf" (?:\w+ )??|我的?)(?:{RELATION.pattern}|{_any('dog cat')})|{_any('he she his her')})"
)
NAMED_SUBJECT = re.compile(
    r"\A(?:[A-Z]\w+ )*([A-Z]\w+) "
    + _any("is was has had (?:live|work|like|love|hate|own|play)[sd]")
)
THIRD_PERSON_VERB = re.compile(r"\A(?:is|has|\w+s)\b")
SPEAKER = re.compile(_any("i me we us myself yo je j ich io eu ik я мне меня"))
# In a question, "can I" and "tell me" say nothing of the speaker, but "my dog" does.
ABOUT_SELF = re.compile(
    _any(
        "my our i(?!_wonder) we for_(?:me|us) (?:as|for)_(?:an?|someone) "
        "mis? mon ma mes mein\\w* mi[ao] meu minha mijn мо[йяеи]\\w* yo je ich я"
    )
    + "|[我私僕제내]"
)
NONCOMMITTAL = re.compile(
    _any("(?:do|did|can|could|should|shall|would|will|may|am|if|like)_(?:i|we)")
)
ASKING = re.compile(
    r"\A(?:please )?"
    + _any(
        "(?:what|who|why|how|which)(?!_i) "
        "(?:when|where)_(?:is|are|was|were|do|does|did|can|should) "
        "(?:can|could|would|will|do)_you (?:tell|give|show)_me "
        "write_(?:a|an|me|some) explain translate summari[sz]e suggest recommend describe define "
        "list i_wonder have_a_(?:nice|good|great|lovely)"
    )
)
# "Could you be less formal?" may hold for good, and "Could you suggest a film?" does not.
ASKING_FOR_A_MANNER = re.compile(
    _any("(?:can|could|would|will)_you")
    + rf"(?! (?:please )?{_any('suggest recommend give tell help find show list')})"
)
ASKING_TO_BEHAVE = re.compile(_any("(?:can|could|would|will)_you_(?:please_)?(?:be|keep|sound)"))
ONE_TASK = re.compile(
    r"\A(?:please )?(?:give|show|find|write|make) me (?:an?|some|\d+|"
    + rf"{'|'.join(NUMBERS)})\b(?!.*{_any('each every when whenever')})"
)
SUPPOSING = re.compile(
    r"\A(?:if (?:i|we) (?:were|was|had|could|won|\w+[^e]ed)|what if|suppose|imagine|pretend)\b"
    r"|\Ai wish\b"
)
HANDLING_TEXT = re.compile(
    r"\A\W*(?:please |can you |could you )*"
    + _any("translate proofread rewrite rephrase paraphrase summari[sz]e")
    + r"(?![^:\"“]*\bmy\b)"
)
TAG_QUESTION = re.compile(r", (?:right|correct|no|yes|\w+ not (?:it|he|she|they|there))\?")
LASTING = re.compile(_any("always never from_now_on in_(?:the_)?future going_forward remember"))
CONJUNCTION = re.compile(
    r"(?<!\d)[,;:]|[,;:](?!\d)|[、،]| [-–—] |"
    + _any("and but so because though although y pero et mais und aber и но"),
    re.IGNORECASE,
)

YES = re.compile(
    r"\A\W*(?:"
    + _any("yes yeah yep yup sure correct exactly right indeed i_do sí si sim oui ja да tak evet")
    + "|نعم|हाँ|是|对|對|はい|うん|네|ใช่)"
)
NO = re.compile(r"\A\W*(?:" + _any("no nope nah not never non nein não нет") + "|不|いいえ|아니)")
POINTING = re.compile(
    _any(
        "th(?:at|is)_one the_(?:first|second|third|last)(?:_one|_option|(?=\\W*$)) the_former "
        "the_latter both (?:love|like|prefer|take|want|choose|hate)_(?:it|that|them)"
    )
)

# Signs that a fact has changed. But for the plain cases, they only prompt a question to the model.

ENDING = re.compile(
    _any("no_longer g[ai]ven?_up quit stopped(?!_by|_at) sold used_to cancell?ed instead_of")
)
DISOWNING = re.compile(
    rf"(?:(?:(?:i|we|have|just|finally) )*(?:(?P<sold>sold)|{ENDING.pattern})|(?P<not>not)"
    "|(?:i|we) (?:do )?not(?=.* anymore)) (?P<thing>.*)"
)
HAVING = "owns drives rides keeps"
DOING = f"{HAVING} plays drinks eats uses takes goes commutes works likes enjoys"
LEAVING = re.compile(
    f"{ENDING.pattern}|{NEGATION.pattern}|"
    + _any("from left dropped swapped traded closed off out_of")
)
PAST = re.compile(_any(r"was were had did once former(?:ly)? previously user_\w+ed"))
PAST_EVENT = re.compile(r"(?:the )?user (?:was|had|went|got)\b")
CHANGE = re.compile(
    f"{ENDING.pattern}|"
    + _any(
        "any_?more no_more (?<!right_)now nowadays these_days actually instead sorry make_that "
        "switched swapped traded replaced changed upgraded migrated moved relocated left(?!-) new "
        "dropped started joined turned became promoted correction meant wrong mistake update died "
        "ahora ya_no mud[eéóa]\\w* maintenant désormais déménagé jetzt nicht_mehr umgezogen agora "
        "adesso теперь больше_не переехала?"
    )
    + "|现在|現在|不再|搬|今は|引っ越|이제"
)
ADDING = re.compile(_any("also too as_well another second también aussi auch anche тоже") + "|也")
CONTRAST = re.compile(_any("rather_than (?<=,_)not(?!_(?:sure|that|really))"))
ONE_MORE = re.compile(_any("a_new(?!_job)"))  # A new puppy says nothing of the cat.
QUALIFIER = re.compile(
    _any(
        r"\w+days weekends evenings summers? winters? part.time side volunteer\w* temporar\w+ next"
    )
)

# These match a fact as it was written.

OTHERS_FACT = re.compile(
    rf"(?:The )?[Uu]ser['’]s (?:\w+ )??(?:{RELATION.pattern})(?: [A-Z]\w+)?"
    r"|(?!User|The|Client)[A-Z]\w+(?= (?:is|has|\w+s|\w+ed) \w)"
)
# A number after a noun names one of many: "boat 7", against "3 cats".
LABELLED = re.compile(r"\b(?!is|at|on|of|to|has|\w+s\b)[a-z]+ \d+\W*$")
# One has only one of each of these at a time. The groups are the subject and the value.
SLOTS = tuple(
    re.compile(rf"(.*?) ?(?:now |currently |has |just |recently )*{predicate}")
    for predicate in (
        r"\b(?:[Ll]ives in|resides in|is based in|relocated to) ([A-Z].*)",
        r"\b(?:[Ww]orks|is employed) (?:at|for|by) ([A-Z].*)",
        r"\b[Ii]s (?:now )?(\d+)(?: years old)?\W*",
    )
)
OUTCOMES = (
    (re.compile(_any("(?:has_)?moved_to")), "lives in"),
    (re.compile(_any(r"(?:has_)?(?:joined|started(?:_\w+){0,3}_at)")), "works at"),
    (re.compile(_any("(?:has_)?turned")), "is"),
)

TIMED = re.compile(
    _any(
        r"until till til through to(?:day|night|morrow) (?:day|week|weekend|month|year)s? \w+day "
        r"summer winter spring autumn fall semester term temporar\w+ for_now \d+[a-z]+"
    )
)
WHEN = re.compile(" " + _any(r"these_days now yesterday recently (?:this|last)_\w+"))
ENDS_SOON = re.compile(_any("until till til today tonight"))
MONTH = _any(
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? "
    "sept?(?:ember)? oct(?:ober)? nov(?:ember)? dec(?:ember)?"
)
DATE = re.compile(
    rf"\d{{4}}-\d\d(?:-\d\d)?|\d{{4}}年(?:\d+月(?:\d+日)?)?|\d\d?\.? (?:de )?\w+ (?:de )?\d{{4}}"
    rf"|(?:\b\d\d?\w* )?{MONTH}(?: \d\d?(?:st|nd|rd|th)?\b)?|\b(?:19|20)\d\d\b"
    rf"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b",
    re.IGNORECASE,
)
