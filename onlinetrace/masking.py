"""Keeps secrets out of a run folder. The environment is never stored, but a shell expands it into arguments.

A secret is known by the name that it is given under, by its place in a URL, by its look, or as the value of a
variable. In doubt it is masked: a lost argument costs less than a stored password.
"""

import re
from collections.abc import Mapping, Sequence

MASK = "***"

# Names are matched as `_spelled` gives them: `--dbPassword` is "db password".
_SURELY_SECRET = re.compile(
    r"pass ?(w|phrase|code)|secret(?!ion|ary)|authori[sz]ation|bearer|cookie|api ?key"
)
# These words have other meanings too, so a small number or a path under them stays.
_MAYBE_SECRET = re.compile(
    r"(token|(?<!mon)(?<!tur)key|(?<!by)(?<!com)pass|pwd|auth|credentials?|jwt)\b"
    r"|\b(pw|pat|psk|otp|sas|sig|hmac|creds?)\b"
)
# What only describes a secret, or is another kind of key or token.
_NO_SECRET = re.compile(
    r"\b(file|path|dir|folder|name|type|format|mode|method|size|len|length|bits|count|limit|budget|stdin)$"
    r"|(?<!secret) ids?$"
    r"|^(no|max|min|num)\b|\b(sort|public|per|eos|bos|pad|unk|low|high|band) (key|token|pass)$"
)
# What is expected to look random.
_IDENTIFIER = re.compile(r"\b(commit|rev|revision|sha|md|hash|checksum|digest|uuid|version|(?<!session )id)$")
# A variable's value is masked only where it occurs whole, so these have no exceptions.
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SHORTEST_VARIABLE = 8  # a shorter value could be any word or number

_NAME = r"[\w.-]{1,128}+"
_SCHEME = r"(?i:bearer|basic|digest|token|negotiate)"  # of HTTP's Authorization
# A name within a text, up to where its value begins: `a=`, `"a": `, `A: Bearer ` or `--a `.
_NAMING = re.compile(
    rf"""(?<![\w.-])(?=(?P<name>{_NAME}))
    (?: {_NAME} \\?["']?\]? [ \t]{{0,8}} (?:=>?|:(?!//)) \s{{0,8}} (?:{_SCHEME}[ ]+)?
      | (?:-{_NAME} | (?i:bearer)) \s+ (?!--) )""",
    re.VERBOSE,
)
_VALUE = re.compile(r"""\*{3}|\\".*?\\"|"(?:\\.|[^"\\])*+"|'[^']*+'|\[[^]]*+\]|\S+""", re.DOTALL)
_QUERY_VALUE = re.compile(r"[^\s&]+")
_HEADER_VALUE = re.compile(r"""[^\n"']+""")
_ASSIGNMENT = re.compile(rf"({_NAME})=(.+)", re.DOTALL)
_SHELL_OPTION = re.compile(r"-[a-z]{0,3}c")  # a script follows, in which a space ends a value
_PLAIN_VALUE = re.compile(r"(?i:true|false|yes|no|on|off|none|null)|-?\d{1,4}(\.\d+)?(e-?\d+)?[kKMGT]?i?B?")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,7}$")

# In each of these, the group is what stays.
_LOGINS = [
    re.compile(r"(://[^\s/:@]{0,256}:)(?!\d+/)\S{1,1024}(?=@)"),  # https://me:PASSWORD@host
    re.compile(r"(://)[^\s/:@]{1,1024}(?=@)"),  # https://TOKEN@host
    # me:PASSWORD@host, but not a container's image:tag@sha256:DIGEST
    re.compile(r"((?<![^\s=])[\w.-]{1,64}:)[^\s/:@]{1,256}(?=@[\w.-]+(?![\w.-]*:[0-9a-f]{32}))"),
    re.compile(r"((?<!\S)(?:-u|--user|--proxy-user|--login)[= ][^\s:]{1,256}:)\S+"),
]
# Forms that their issuers made recognisable, and which are secret even in a path.
_ISSUED = re.compile(
    r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY(?s:.*)"
    r"|(?<![\w-])(?:eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|(?:hf|gh[opsur]|npm|[sr]k_live)_[A-Za-z0-9]{20,}|(?:github_pat_|glpat-|xox[a-z]-|sk-|pypi-)[\w-]{20,})"
)
# Keys have 20 characters or more. A name has a separator after every few, and a size has few letters.
_SHORTEST_RANDOM, _SHORTEST_STRETCH, _FEWEST_LETTERS = 20, 15, 10
_MOST_NUMBERS = 2  # in a stretch of a name, as in Heat3DOrder4
_RUN = re.compile(rf"(?:://)?[\w+/.~%-]{{{_SHORTEST_RANDOM},}}=*", re.ASCII)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEXADECIMAL = re.compile(r"(?i)(?![0-9]+$)[0-9a-f]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONG_AND_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9]).{36,}")  # longer than names get
_SHORTEST_WORD, _LEAST_VOWELS = 4, 0.25
_WORDS_BY_CHANCE = 0.5  # few keys have more of their letters in what reads like words


def masked(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """The words of a command line, each with MASK for its secrets."""
    values = [
        value
        for name, value in environment.items()
        if len(value) >= _SHORTEST_VARIABLE
        and not _is_surely_a_path(value)
        and (_SECRET_VARIABLE.search(name) or _is_secret(name, value))
    ]
    values.sort(key=len, reverse=True)
    return [_masked(word, before, values) for word, before in zip(words, ["", *words], strict=False)]


def _masked(word: str, before: str, values: list[str]) -> str:
    name = before if _takes_a_value(before) and not word.startswith("--") else ""
    if _is_secret(name, word) and not re.fullmatch(_SCHEME, word):
        return MASK
    if (assignment := _ASSIGNMENT.fullmatch(word)) and not _SHELL_OPTION.fullmatch(before):
        name = assignment[1]
        if _is_secret(name, assignment[2]):
            return f"{name}={MASK}"
    for value in values:
        word = word.replace(value, MASK)
    option = f"{before} " if re.fullmatch(r"-[\w-]+", before) else ""  # as in `-u me:PASSWORD`
    for login in _LOGINS:
        word = login.sub(rf"\1{MASK}", option + word).removeprefix(option)
    word = _without_named(_ISSUED.sub(MASK, word))
    return word if _IDENTIFIER.search(_spelled(name)) else _RUN.sub(_without_random, word)


def _takes_a_value(word: str) -> bool:
    """An option does. So does a bare name that is no ordinary word, as in `-var db_pass VALUE`."""
    if not re.fullmatch(rf"{_NAME}:?", word):
        return False
    first, _, last = _spelled(word).rpartition(" ")
    is_named = _SURELY_SECRET.search(last) or (first and "." not in word and _MAYBE_SECRET.search(last))
    return word.startswith("-") or word.endswith(":") or bool(is_named)


def _spelled(name: str) -> str:
    return " ".join(piece for piece in _PIECE.findall(name) if not piece.isdigit()).lower()


def _is_secret(name: str, value: str) -> bool:
    spelled = _spelled(name)
    if not value or _NO_SECRET.search(spelled):
        return False
    if _SURELY_SECRET.search(spelled):
        return True
    is_plain = _PLAIN_VALUE.fullmatch(value) or _is_surely_a_path(value)
    return bool(_MAYBE_SECRET.search(spelled) and not is_plain)


def _without_named(text: str) -> str:
    """For a word that holds a script, JSON, a header or a URL's query."""
    kept, done = [], 0
    for naming in _NAMING.finditer(text):
        start, name = naming.start(), naming["name"]
        if start < done or not _is_secret(name, MASK):
            continue
        before = text[start - 1 : start]
        form = _QUERY_VALUE if before in ("?", "&") else _VALUE
        if naming[0].startswith(f"{name}: ") and not before.strip("\"'"):
            form = _HEADER_VALUE
        value = form.match(text, naming.end()) or _VALUE.match(text, naming.end())
        if value and _is_secret(name, value[0].strip("\"',;}")):
            kept += [text[done : value.start()], MASK]
            done = value.end()
    return "".join(kept) + text[done:]


def _without_random(run: re.Match[str]) -> str:
    text = run[0]
    if text.startswith("://"):  # a hook's URL is its key
        return "/".join(MASK if _looks_random(part) else part for part in text.split("/"))
    return MASK if not _is_path(text) and _looks_random(text.rstrip("=")) else text


def _is_surely_a_path(text: str) -> bool:
    return bool(re.match(r"(~|\.\.?)?/", text)) and _is_path(text)


def _is_path(text: str) -> bool:
    """Base64 has slashes too, but no dots, dashes or plain words between them."""
    folders = text.split("/")[:-1]
    is_named = any(re.fullmatch(r"[A-Z]?[a-z]{3,}[0-9]*", folder) for folder in folders)
    return bool(is_named or (folders and re.search(r"[._~-]", text)) or _EXTENSION.search(text))


def _looks_random(text: str) -> bool:
    """It has a long stretch without separators, where digits come and go or little can be pronounced."""
    stretch = max(re.split(r"[_.-]", text), key=len)
    if _HEXADECIMAL.fullmatch(text) or _HEXADECIMAL.fullmatch(stretch) or _LONG_AND_MIXED.match(stretch):
        return True
    pieces = [piece for piece in _PIECE.findall(text) if not piece.isdigit()]
    letters = sum(map(len, pieces))
    if len(text) < _SHORTEST_RANDOM or len(stretch) < _SHORTEST_STRETCH or letters < _FEWEST_LETTERS:
        return False
    in_words = sum(len(piece) for piece in pieces if _is_word(piece))
    return len(re.findall(r"[0-9]+", stretch)) > _MOST_NUMBERS or in_words < _WORDS_BY_CHANCE * letters


def _is_word(piece: str) -> bool:
    return len(piece) >= _SHORTEST_WORD and len(re.findall("(?i)[aeiouy]", piece)) >= _LEAST_VOWELS * len(
        piece
    )
