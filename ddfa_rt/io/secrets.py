"""Keep the passwords in URLs out of messages."""

import re

_LOGIN = re.compile(r"(?<=://)\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S+")
_FIELD = re.compile(r"(?i)((?:password|passwd|pwd|pass|token)=)[^\s&/]+")


def redact(text: str) -> str:
    """The text with each URL's login and query hidden. Some cameras take the password in the path, so that goes too."""
    return _FIELD.sub(r"\1***", _QUERY.sub(r"\1?***", _LOGIN.sub("***@", text)))
