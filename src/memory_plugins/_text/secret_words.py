"""The words with which people give a secret, in English, German, Spanish, French, Portuguese,
Chinese and Japanese.
"""

import re
from functools import cache

# Each kind of secret, with the names that it goes by. A space stands for any separator or none.
NAMES = {
    "phrase": (
        r"pass phrase|(?:seed|recovery|secret|backup) (?:phrase|words)|mnemonic"
        r"|wiederherstellungsphrase|frase (?:semilla|secreta|semente|de recupera(?:ción|ção))"
        r"|phrase (?:secrète|de passe|de récupération)"
        r"|助[记記][词詞]|(?:パス|シード|リカバリー?)フレーズ"
    ),
    "password": (
        r"pass ?wor[dt]|passw?d|pswd|(?:\b|_)pw|(?-i:IDENTIFIED BY)|kennwort|contrase[ñn]a"
        r"|mot de passe|\bmdp|\bsenha|palavra passe|密[码碼]|口令|パスワード|合言葉"
        r"|(?:wi fi|wlan|wpa2?) (?:key|code|schlüssel)|cl[ée] (?:wi fi|wpa)"
        r"|clave (?:de acceso|del? wi fi)"
    ),
    "maybe_password": r"(?:\b|_)(?:pass|pwd)|\bclave|パス",
    "pin": (
        r"(?:\b|_)(?:pin|puk|nip|otp|2fa|mfa|totp)(?: (?:code|number|nummer|码|碼|コード|番号))?"
        r"|pass code|(?:verification|authentication|one time|sms|login|recovery) code"
        r"|geheim(?:zahl|nummer)|(?:bestätigungs|verifizierungs)code|(?-i:\bTAN)"
        r"|c[óo]digo (?:secreto|de verifica(?:ci[óo]n|[çc][ãa]o))"
        r"|code (?:secret|confidentiel|de (?:ma |la )?carte|de v[ée]rification)"
        r"|[验驗][证證][码碼]|暗証番号|パスコード|(?:認証|確認)(?:コード|番号)"
    ),
    "cvv": (
        r"(?:\b|_)(?:cv[vc]2?|ccv)(?: (?:code|number|码))?|security code|prüf(?:ziffer|nummer)"
        r"|sicherheitscode|c[óo]digo de segur(?:idad|an[çc]a)|cryptogramme|code de s[ée]curit[ée]"
        r"|安全[码碼]|セキュリティー?コード"
    ),
    "key": (
        r"(?:api|secret|access|private|licen[sc]e|auth|account|encryption|signing) key"
        r"|(?:api|access|auth|refresh|bearer|bot|session|secret) token|(?:api|app|client) secret"
        r"|(?-i:_(?:TOKEN|SECRET))|api schlüssel|(?:zugriffs|zugangs)(?:token|schlüssel)"
        r"|(?:clave|llave|chave|cl[ée]) (?:(?:de |da |d['’])?api|secreta|secrète|privada|privée)"
        r"|token de aces+o|token de acceso|jeton d['’]accès"
        r"|[密秘私][钥鑰]|令牌|(?:api|シークレット|アクセス) (?:キー|トークン)|秘密鍵"
    ),
    "maybe_token": r"token|secret|\bjeton|トークン",
    "maybe_key": r"(?:\b|_)key|schlüssel|\b(?:llave|chave|clé)|キー|鍵",
}

# A name with one of these before it is of something that is no secret.
NOT_SECRET = re.compile(
    r"(?i)(?:public|primary|foreign|partition|sort|cache|idempotency|object|boarding|gpio|page)"
    r"[ _-]?\Z"
)

SIGNS = frozenset([":", "=", ":=", "=>", "->", "#", "-", "–", "—", "→", "：", "＝"])
IS = re.compile(
    r"(?i)['’]s|is|are|was|be|ist|war|lautete?|heißt|es|era|ser[áa]|est|était|c['’]?est|c|é|eh|ser|foi"
    r"|(?:已经|已|就|也|还|现在|应该|默认|被|设置|設置|设|修改|更改|改|重置|换)*[是为為成]了?|[はがを]|って"
)
TO = re.compile(r"(?i)to|as|auf|zu|a|por|en|à|para|pra|.*[是为為成はが]")
# How a secret is named afterwards, as in "... is my new password".
IS_THE = re.compile(
    r"(?i)(?:\s(?:is|was|as|ist|als|es|como|est|comme|é)\s+(?:[^\W\d]+[ -]){0,3}"
    r"|\s?(?:作为|当作|是|が|を)[^\W\da-z]{0,5})\Z"
)
AND = re.compile(r"(?i)and|but|if|so|und|aber|y|pero|et|mais|e|mas")

# What is said about a password, where the password itself could stand.
_REMARKS = re.compile(
    r"(?i)\w+(?:ed|ing|[aiu]ble|ive|ful|less|ary|ous|[ai]d[oa]|ée?|ig|lich|bar|iert|mente?|vel)"
    r"|(?:in|un|im)?(?:corr?ec?t[aoe]?|v[aá]lid[aoe]?|s[eé][cg]ur[eoa]|sicher|safe|known|set)"
    r"|wrong|weak|strong|bad|fine|blank|blanc|lost|stolen|broken|hidden|forgotten|reset|easy|hard"
    r"|simple|complex|unique|random|secret[ao]?|private|optional|default|essential|crucial|vital"
    r"|important|sufficient|stronger|weaker|longer|shorter|safe(?:r|st)|gone|stale|incomplete"
    r"|falsch|schwach|stark|leer|korrekt|geheim|erforderlich|(?:ab|ein|zurück)?ge\w+(?:t|en)"
    r"|d[eé]bil|fuerte|f[aá]cil|dif[ií]cil|corta|larga|err[oó]nea|vac[ií]a|obli?r?igat[oó]ria"
    r"|necess?[aá]ria|faux|fort|facile|court|vide|perdu|mauvais|requis|obligatoire|nécessaire"
    r"|fraca|forte|curta|longa|vazia|importante|diferente|différent"
    r"|string|text|bool|bytes|varchar|char|secretstr|none|null|true|false|undefined|value"
)


def is_function_word(word: str) -> bool:
    return word.casefold() in _function_words()


def is_remark(word: str) -> bool:
    """Whether a word is likelier to describe a password than to be one."""
    return is_function_word(word) or bool(_REMARKS.fullmatch(word.rpartition("-")[2]))


@cache
def _function_words() -> set[str]:
    import stopwordsiso

    return set(stopwordsiso.stopwords(["en", "de", "es", "fr", "pt"]))
