"""Keep the passwords in URLs out of messages."""

import re

_QUERY = re.compile(r"(:/+[^\s?]*)\?[^\s@=]*=\S*")
_LOGIN = re.compile(r"(?<=\w\w)(:/+)\S*@")  # One slash will do: a URL that was taken for a path has lost the other.
_BARE_LOGIN = re.compile(r"(?<!\S)(?!\W?[A-Za-z]:\\)[^\s/:]+:[^\s/]\S*@")  # Not a drive's letter.
_FIELD = re.compile(r"(?i)((?:password|passwd|pwd|pass|token)=)[^\s&/]+")


def redact(text: str) -> str:
    """The text with each URL's query and login hidden, and a password in the path, where some cameras take it."""
    return _FIELD.sub(r"\1***", _BARE_LOGIN.sub("***@", _LOGIN.sub(r"\1***@", _QUERY.sub(r"\1?***", text))))
