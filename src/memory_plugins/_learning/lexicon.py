"""The word lists behind the checks on facts. They are fullest for English."""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _any(phrases: str) -> str:
    return rf"\b(?:{'|'.join(phrases.split()).replace('_', ' ')})\b"


USER = _set(
    "user client customer usuario usuaria usuário usuária utilisateur utilisatrice utente "
    "nutzer nutzerin benutzer benutzerin gebruiker użytkownik пользователь пользователя "
    "kullanıcı المستخدم उपयोगकर्ता"
)
NEGATIONS = (
    "not no never none nothing neither nor without nunca não sin ne pas jamais non nicht "
    "kein keine keinen nie niet geen не нет لا नहीं"
)
NEGATION = re.compile(_any(NEGATIONS) + "|[不没沒]|ない|ません|않|ไม่")
GRAMMAR = (
    USER
    | _set(NEGATIONS)
    | _set(
        "a an the i me my mine myself we us our you your he him his she her it its they them their "
        "this that these those there here who whom whose what which when where why how am is are "
        "was were be been being do does did have has had having will would shall should can could "
        "may might must of in on at to for from with by as about into over than up out off and or "
        "but so if because since while also too very really just now still currently any some all "
        "anymore longer more please yes actually "
        "el la los las un una de del en es y que mi su al con por para se le les une des du et est "
        "je j l d mon ma mes son sa à au il elle der die das den dem ein eine einen ist und ich "
        "mein meine hat im mit o os um uma em é e di è het een van я в на и у с"
    )
)
UNSPACED_GRAMMAR = re.compile(
    "用户|用戶|ユーザー?|사용자[는가의]?|ผู้ใช้|です|ます|[我私的了是在はがをにのでと]"
)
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
        "buy/bought sell/sold teach/taught drive/drove eat/ate go/went/goes give/gave take/took "
        "grow/grew run/ran speak/spoke write/wrote keep/kept leave/left get/got make/made "
        "child/children/kid/kids mother/mum/mom father/dad bike/bicycle/cycle/cycles/cycling "
        "favorite/favourite color/colour allergy/allergic/allergies"
    )
    for form in forms.split("/")
}

# Words that a fair paraphrase adds, and that say nothing of a fact's topic.
FRAMING = _set(
    "like love enjoy prefer want need own use name call known get go take make keep start "
    "hate dislike favorite new old year time usually always often regularly recently plan"
)
# Words within a group stand in for one another, and their facts are on one topic.
TOPICS = tuple(
    map(
        _set,
        (
            "live move relocate reside based home",
            "work job employer employed hired career profession joined promoted retired",
            "commute bike tram bus train drive walk",
            "vegan vegetarian pescatarian meat diet",
            "married single divorced engaged widowed",
            "age aged old turned",
            "name called call",
        ),
    )
)
RELATIONS = (
    "mother mum mom father dad parents? sisters? brothers? sons? daughters? wife husband partner "
    "girlfriend boyfriend fianc[eé]e? cousin aunt uncle niece nephew grand(?:ma|pa|mother|father) "
    "friends? neighbou?rs? boss manager colleagues? coworkers? (?:room|flat|house)mate landlord "
    "kids? child children teacher doctor dog cat"
)
RELATION = _any(RELATIONS)

FILLER = _set(
    "ok okay k kk thanks thank thx ty you so much very a lot many cheers hi hello hey there bye "
    "goodbye good morning evening night great cool nice fine perfect awesome lol haha hmm got it "
    "see sounds please alright oh wow gracias hola vale merci bonjour danke hallo obrigado grazie "
    "ciao спасибо привет 谢谢 你好"
)
YES = re.compile(
    _any("yes yeah yep yup sure correct exactly right indeed i_do sí si sim oui ja да tak evet نعم")
    + "|हाँ|是|对|對|はい|うん|네|ใช่"
)
NO = re.compile(r"\A\W*(?:" + _any("no nope nah not never non nein não нет") + "|不|いいえ|아니)")
POINTING = re.compile(_any("that_one this_one the_(?:first|second|third|last|former|latter) both"))
FIRST_PERSON = re.compile(_any("i im me my mine myself we us our"))

ENDING = re.compile(
    _any("no_longer anymore any_more g[ai]ve_up quit stopped sold left dropped used_to cancell?ed")
)
CHANGE = re.compile(
    ENDING.pattern
    + "|"
    + _any("now nowadays these_days instead actually switched changed moved correction meant")
)

MONTH = _any(
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? "
    "sept?(?:ember)? oct(?:ober)? nov(?:ember)? dec(?:ember)?"
)
