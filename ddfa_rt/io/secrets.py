"""Keep the secrets in URLs out of messages.

Cameras and services put passwords and keys in the login, the path and the query, under any name or none. So only what
is known to be safe is shown: the scheme, the host and the port.
"""

import re
import sys
from pathlib import PurePath

HIDDEN = "***"
# One slash will do, since a URL that was taken for a path has lost the other. One letter is a drive.
_SCHEME = r"\b(?!(?i:file):)[A-Za-z][A-Za-z0-9+.-]+:[/\\]+"
_WORD_START = r"""(?<![^\s'"(=])"""
_LOGIN = r"""(?![A-Za-z]:[/\\]|(?i:file):)[^\s:'"(=]+:[^\s/]\S*@"""
_HOST_AND_PATH = r"(?:\d+(?:\.\d+){3}|[\w.-]+:\d+)[/?;]"
_HOST_AND_QUERY = r"[\w-]+(?:\.[\w-]+)+/\S*[?;=]"
_ADDRESS = re.compile(
    rf"({_SCHEME}|{_WORD_START}(?!{_SCHEME})(?={_LOGIN}|{_HOST_AND_PATH}|{_HOST_AND_QUERY}))"
    r"""(\S*?)(?=[.,:'")]*(?:\s|$))"""
)
_PARTS = re.compile(r"([^/\\?#]*@)?((?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d+)?)([/\\?#;][^@]*)?")
_FIELD = re.compile(r"(?i)((?:password|passwd|pwd|pass|token)=)[^\s&/]+")  # In an address too odd to be known as one.


def redact(text: str) -> str:
    """A message with each URL in it cut down to its scheme, host and port."""
    for argument in sys.argv:  # Only the command line can tell where a URL that holds spaces ends.
        if " " in argument and _ADDRESS.search(argument):
            for form in (argument, str(PurePath(argument))):
                text = text.replace(form, safe_name(form))
    return _hidden(text)


def safe_name(source: object) -> str:
    """A path as it is, and a URL cut down to its scheme, host and port."""
    text = str(source)
    unbroken = re.sub(r"\s", "%20", text.strip())
    return _hidden(unbroken if _ADDRESS.match(unbroken) else text)


def _hidden(text: str) -> str:
    return _FIELD.sub(rf"\1{HIDDEN}", _ADDRESS.sub(lambda found: found[1] + _safe_part(found[2]), text))


def _safe_part(address: str) -> str:
    parts = _PARTS.fullmatch(address)
    if not parts:  # With an @ after a / or ?, either side of it may be the secret.
        return HIDDEN if address else ""
    login, host, rest = parts.groups("")
    return (f"{HIDDEN}@" if login else "") + host + (f"/{HIDDEN}" if len(rest) > 1 else rest)
