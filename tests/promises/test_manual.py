"""Programs that follow the manual of a release keep working."""

import re
from pathlib import Path

import pytest

from manual.examples import examples_in, run_examples, todays_pages


def released_pages():
    for path in sorted(Path(__file__).with_name("manuals").iterdir()):
        _, *parts = re.split(r"^## (\S+\.md)$", path.read_text("utf-8"), flags=re.MULTILINE)
        for page, markdown in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(page, examples_in(markdown), id=f"{path.stem}-{page}")


@pytest.mark.slow
@pytest.mark.parametrize(("page", "examples"), list(released_pages()))
def test_the_examples_of_a_released_page_run(page, examples, tmp_path):
    todays = iter(examples_in(todays_pages().get(page, "")))
    if all(example in todays for example in examples):  # in the same order, since `in` advances the iterator
        pytest.skip("today's page runs the same examples")
    run_examples(examples, tmp_path)
