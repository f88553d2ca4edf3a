"""The check of options that count something."""

from typing import Any

import attrs

from lexigraft_text.options import wrong_option


def is_count(component: object, field: "attrs.Attribute[Any]", value: object) -> None:
    if type(value) is not int or value < 0:
        raise wrong_option(component, field, "a whole number, 0 or more", value)
