"""JSON for the hook. It calls the `json` package's own C code, without importing that package.

The package imports `re`, which takes half as long again as starting Python.
"""

from __future__ import annotations

import _json

from context_lifecycle.record import Namespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NO_HOOKS: Any = Namespace(
    strict=True,
    object_hook=None,
    object_pairs_hook=None,
    parse_float=float,
    parse_int=int,
    parse_constant=float,
)
_scan = _json.make_scanner(_NO_HOOKS)


class NotJSON(ValueError):
    pass


def loads(data: bytes) -> Any:
    try:
        text = data.decode().strip(" \t\r\n")
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except Exception:  # which one depends on whether `json` has been imported
        pass
    import json

    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise NotJSON(error) from None


def dumps(value: object, *, sort_keys: bool = False) -> str:
    """Returns JSON in ASCII, with no spaces."""
    encode = _json.make_encoder(
        None, _refuse, _json.encode_basestring_ascii, None, ":", ",", sort_keys, False, True
    )
    return "".join(encode(value, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} is not JSON")
