"""Programs keep working: every call that api.txt allows still binds to the same parameters."""

import pytest

from public_api import promised, surface, unlisted


def split(words):
    """The names that may be given by position, all names, and those that must be given."""
    positional = words[: words.index("*")] if "*" in words else words
    names = [[word.rstrip("=") for word in part if word[0] != "*"] for part in (positional, words)]
    return *names, {word for word in words if word.isidentifier()}


def still_accepts(now, then):
    (by_place, names, required), (old_by_place, old_names, old_required) = split(now), split(then)
    return (
        by_place[: len(old_by_place)] == old_by_place
        and ("**" in now or ("**" not in then and set(old_names) <= set(names)))
        and required <= old_required
    )


@pytest.mark.parametrize(
    ("now", "accepted"),
    [
        ("a b= * c=", True),
        ("a= b= c= d=", True),
        ("a b= * **", True),
        ("a * b= c=", False),
        ("a x= b= * c=", False),
        ("a b * c=", False),
        ("a b=", False),
        ("a b= * c= d", False),
    ],
)
def test_a_break_is_told_from_an_addition(now, accepted):
    assert still_accepts(now.split(), ["a", "b=", "*", "c="]) is accepted


def test_all_that_was_promised_is_still_there():
    today = surface()
    assert [path for path, words in promised() if path not in today or not still_accepts(today[path], words)] == []


def test_the_surface_grows_only_on_purpose():
    assert unlisted() == []
