"""Answer a misspelt keyword argument with the right one, which Python itself does only from 3.13 on."""

import difflib
import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

Parameters = ParamSpec("Parameters")


def naming_nearest_option(initialiser: Callable[Parameters, None]) -> Callable[Parameters, None]:
    """For an `__init__`. Its signature stays as editors and type checkers see it."""
    _, *options = inspect.signature(initialiser).parameters

    @wraps(initialiser)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> None:
        for name in keywords:
            if name not in options:
                nearest = difflib.get_close_matches(name, options, 1)
                advice = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {', '.join(options)}."
                raise TypeError(f"{type(arguments[0]).__name__} has no option {name!r}. {advice}")
        initialiser(*arguments, **keywords)

    return checked
