"""From the bytes of a tokenizer.json of any version to a document of the present one."""

from collections.abc import Mapping

import msgspec

from lexigraft.base.errors import FileError, near_matches, quoted
from lexigraft.base.parsing import decode_json, nesting_error, syntax_error
from lexigraft.registry.catalog import Registry
from lexigraft.schema import v1


def read_document(data: bytes, source: str, registry: Registry) -> tuple[v1.DocumentV1, Mapping[str, str]]:
    """The file in the present version, and the roles that it declares."""
    try:
        return msgspec.json.decode(data, type=v1.DocumentV1), {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass  # it is of another version, or has a fault that the closer look below will name
    keys = _top_level(data, source)
    version = decode_json(keys["version"], str, source, "version") if "version" in keys else "1.0"
    if version not in ("1.0", "2.0"):
        raise FileError(f'{source}: version is {quoted(version)}; this lexigraft reads "1.0" and "2.0"')
    from lexigraft.schema import v2

    known = (v1.DocumentV1 if version == "1.0" else v2.DocumentV2).__struct_fields__
    if unknown := [key for key in keys if key not in known]:
        foreign = "" if "model" in keys else ' There is no "model" either, so this may not be a tokenizer.json.'
        raise FileError(
            f"{source}: unknown top-level key {quoted(unknown[0])}; {near_matches(unknown[0], known)}{foreign}"
        )
    if version == "2.0":
        return v2.migrate(data, source, registry)
    return decode_json(data, v1.DocumentV1, source, ""), {}


def _top_level(data: bytes, source: str) -> dict[str, msgspec.Raw]:
    """The keys of the file; if it is not JSON, an error with the line."""
    try:
        return msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    except RecursionError:
        raise nesting_error(source) from None
    except msgspec.ValidationError:
        raise FileError(f"{source}: the top level is not a JSON object, so this is not a tokenizer.json") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise syntax_error(data, error, source) from None
