"""Makes text from agents and checks safe to show and to store."""

import re
from collections.abc import Iterable, Mapping

REDACTED = "[redacted]"
MIN_SECRET_LENGTH = 8

_CSI = r"(?:\x1b\[|\x9b)[0-?]{0,256}[ -/]{0,16}"
_STRING = r"(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,4096}"
_SHORT = r"\x1b[ -/]{0,16}"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_UNPRINTABLE = re.compile(rf"{_CSI}[@-~]|{_STRING}(?:\x07|\x9c|\x1b\\)|{_SHORT}[0-~]|{_CONTROL}")
_UNFINISHED = re.compile(rf"(?:{_CSI}|{_STRING}\x1b?|{_SHORT})\Z")
_SUSPECT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(_|$)|_(PASS|AUTH|PAT)$", re.I)
_HARMLESS_NAME = re.compile(r"^GIT_CONFIG_KEY_|_TOKENS$|_(FILE|PATH|DIR|HELPER|STORE|MS)$", re.I)
_HARMLESS_VALUE = re.compile(r"(?i:enabled|disabled|required|optional)|(~|\.\.?)/.*|/[a-z.]+/[\w./ @-]*|/Users/.*")
_SECRET_SHAPE = re.compile(r"(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_)[\w-]{16,}")
_URL_PASSWORD = re.compile(r"://([^/\s:@]*:([^/\s]+)@[\w.-]*)")
_STOCK_PASSWORDS = (
    "postgres|postgresql|password|password123|changeme|change-me|change_me|changeit|development|minioadmin|localhost"
    "|rabbitmq|elasticsearch|administrator|keycloak|wordpress|placeholder"
)
_WORD = re.compile(r"(?!.*(?:secret|pass|token|[^aeiouy]{5}|[aeiouy]{4}))(?=.*[aeiouy].*[aeiouy])[A-Za-z][a-z]{,10}")
_ASSIGNMENTS = ("{}={}", '{}="{}"', "{}='{}'", "{}: {}", '{}": "{}"', "{}': '{}'")


def printable(text: str) -> str:
    """Text without escape sequences and control codes, but for newlines and tabs."""
    if not _SUSPECT.search(text):
        return text
    return _SURROGATE.sub("\ufffd", _UNPRINTABLE.sub("", text))


def secret_values(env: Mapping[str, str]) -> tuple[str, ...]:
    """The values in `env` that their names or their shapes mark as secret, longest first.

    A password that is an ordinary word is a secret only in its context, so it is given with its name or its address.
    """
    found: set[str] = set()
    for name, raw in env.items():
        value = printable(raw).strip()
        named = _SECRET_NAME.search(name) and not _HARMLESS_NAME.search(name) and not _HARMLESS_VALUE.fullmatch(value)
        if (named or _SECRET_SHAPE.fullmatch(value)) and len(value) >= MIN_SECRET_LENGTH:
            found.update([form.format(name, value) for form in _ASSIGNMENTS] if _is_word(value) else [value])
        for login, password in _URL_PASSWORD.findall(value):
            if len(password) >= MIN_SECRET_LENGTH:
                found.add(login if _is_word(password) else password)
    return tuple(_longest_first(found))


def _is_word(password: str) -> bool:
    return bool(_WORD.fullmatch(password) or re.fullmatch(_STOCK_PASSWORDS, password, re.I))


def holds_stock_password(secret: str) -> bool:
    """Whether this result of `secret_values` has a password from every tutorial, which a project may well commit."""
    return bool(re.search(rf"""[=:] ?["']?(?:{_STOCK_PASSWORDS})(?:["']?$|@)""", secret, re.I))


def _longest_first(secrets: Iterable[str]) -> list[str]:
    return sorted(filter(None, secrets), key=lambda secret: (-len(secret), secret))


def _matcher(text: str, secrets: Iterable[str]) -> re.Pattern[str] | None:
    # Most text holds no secret, and `in` finds that out far sooner than a pattern does.
    present = _longest_first(secret for secret in secrets if secret in text)
    return re.compile("|".join(map(re.escape, present))) if present else None


def redact(text: str, secrets: Iterable[str]) -> str:
    return matcher.sub(REDACTED, text) if (matcher := _matcher(text, secrets)) else text


class Scrubber:
    """`printable` and `redact` over a stream. It holds back only what may be the start of an escape or a secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = _longest_first(secrets)
        self._escape = ""
        self._held = ""

    def feed(self, chunk: str) -> str:
        raw = self._escape + chunk
        unfinished = _UNFINISHED.search(raw, max(0, len(raw) - 4200))
        end = unfinished.start() if unfinished else len(raw)
        text = self._held + printable(raw[:end])
        cut = self._safe_length(text)
        self._escape = raw[end:]
        self._held = text[cut:]
        return redact(text[:cut], self._secrets)

    def flush(self) -> str:
        text = self._held + printable(self._escape)
        self._escape = ""
        self._held = ""
        return redact(text, self._secrets)

    def _safe_length(self, text: str) -> int:
        cut = self._unfinished_secret(text, 0)
        # The end of one whole secret can look like the start of another.
        for match in matcher.finditer(text) if (matcher := _matcher(text, self._secrets)) else ():
            if match.start() < cut < match.end():
                cut = self._unfinished_secret(text, match.end())
        return cut

    def _unfinished_secret(self, text: str, earliest: int) -> int:
        """Where the ending of `text` that could grow into a secret begins."""
        cut = len(text)
        for secret in self._secrets:
            start = text.find(secret[0], max(earliest, len(text) - len(secret) + 1), cut)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, cut)
            cut = cut if start < 0 else start
        return cut


class Excerpt:
    """The head and, mostly, the tail of a stream, in about `limit` characters of memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = ""
        self._tail = ""
        self._length = 0

    def add(self, chunk: str) -> None:
        self._length += len(chunk)
        self._head += chunk[: self._limit // 5 - len(self._head)]
        tail = self._tail + chunk
        self._tail = tail[max(0, len(tail) - self._limit) :]

    def __str__(self) -> str:
        if self._length <= self._limit:
            return self._tail
        note = "\n[… {:,} characters cut …]\n"
        room = self._limit - len(self._head) - len(note.format(self._length))
        if room <= 0:
            return f"…{self._tail[1:]}"[: self._limit]
        # Whole lines, where that costs little.
        head = re.sub(r"\n.{0,80}\Z", "", self._head)
        tail = re.sub(r"\A.{0,80}\n(?=.)", "", self._tail[-room:])
        return head + note.format(self._length - len(head) - len(tail)) + tail


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the head, how much was cut, and mostly the tail, where errors are."""
    excerpt = Excerpt(limit)
    excerpt.add(text)
    return str(excerpt)


def headline(text: str, limit: int = 72) -> str:
    """The first line that says anything, in at most `limit` characters."""
    line = " ".join(printable(text).lstrip().partition("\n")[0].split())
    if len(line) <= limit:
        return line
    words = line[:limit].rpartition(" ")[0]
    return (words if len(words) > limit // 2 else line[: limit - 1]).rstrip(" ,;:") + "…"
