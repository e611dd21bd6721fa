"""Keeps secrets out of a run folder. The environment is never stored, but a shell expands it into arguments."""

import re
from collections.abc import Mapping, Sequence

MASK = "***"
_SHORTEST = 8  # a shorter value could be any word or number
_SECRET_VARIABLE = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|AUTH|JWT|COOKIE|PAT)($|_)", re.IGNORECASE
)
# Narrower, as all of its value goes: --max-tokens and --tokenizer are no secrets.
_SECRET_NAME = (
    r"(?<![a-z0-9])(?:token|secret|passw(?:or)?d|passphrase|credentials?|jwt"
    r"|(?:api|access|secret|private)[-_]?key)"
)
_SECRET_OPTION = re.compile(f"{_SECRET_NAME}$", re.IGNORECASE)
# In a word that holds a command or an assignment of its own, as after `sh -c` or `--env=`.
_SECRET_WITHIN = re.compile(
    rf"""({_SECRET_NAME}=|(?<!\S)-[\w.-]{{0,64}}{_SECRET_NAME}\s+(?!--))("[^"]*"|'[^']*'|\S+)""",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)[^\s/@]{1,1024}@")


def masked(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """Without the values of variables and options that are named like secrets, or the passwords of URLs."""
    values = [
        value
        for name, value in environment.items()
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST and not value.startswith("/")
    ]
    values.sort(key=len, reverse=True)
    return [_masked(word, before, values) for word, before in zip(words, ["", *words], strict=False)]


def _masked(word: str, before: str, values: list[str]) -> str:
    name, _, given = word.partition("=")
    if before.startswith("-") and "=" not in before and _SECRET_OPTION.search(before) and word[:2] != "--":
        return MASK
    if given and _SECRET_OPTION.search(name):
        return f"{name}={MASK}"
    for value in values:
        word = word.replace(value, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}@", _SECRET_WITHIN.sub(rf"\1{MASK}", word))
