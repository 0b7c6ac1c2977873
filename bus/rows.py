"""How the journal's keys and parameters are given to SQLite, and read back."""


def bindable(value: object) -> object:
    """SQLite takes neither text that is not Unicode nor a number past 64 bits, and a peer may send both."""
    if isinstance(value, str) and not value.isascii() and not value.isprintable():
        return value.encode(errors="surrogatepass")
    return min(value, 2**63 - 1) if isinstance(value, int) else value


def entry_name(key: str | bytes) -> str:
    """An entry's key starts with a dot, which tells an entry that is named "" from a whole field."""
    text = key if isinstance(key, str) else key.decode(errors="surrogatepass")
    return text[1:]
