"""The hooks through which every plugin, built in or not, offers what it has.

Each listing hook returns a mapping from a name to an object. The object may be given as `"module:attribute"`, and
is then imported only when someone asks for that name. A wrapper gets the list of all these mappings, and may
return another. A plugin names the plugins that it needs, as modules, in its attribute `LEXIGRAFT_REQUIRES`.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Final, TypeAlias

import pluggy

from lexigraft.protocols.word_counts import WordCounts

HOOK_API: Final = 1
"""A plugin states the version that it was written for in its attribute `LEXIGRAFT_HOOK_API`; none means 1."""

hookspec = pluggy.HookspecMarker("lexigraft")
hookimpl = pluggy.HookimplMarker("lexigraft")
"""Marks a function of a plugin as a hook. It takes pluggy's options, such as `tryfirst` and `wrapper`."""

Offers: TypeAlias = Mapping[str, object] | None


@hookspec
def lexigraft_normalizers() -> Offers:
    """`Normalizer` classes, by their `type` in tokenizer.json."""


@hookspec
def lexigraft_pre_tokenizers() -> Offers:
    """`PreTokenizer` classes, by their `type` in tokenizer.json."""


@hookspec
def lexigraft_models() -> Offers:
    """`Model` classes, by their `type` in tokenizer.json."""


@hookspec
def lexigraft_post_processors() -> Offers:
    """`PostProcessor` classes, by their `type` in tokenizer.json."""


@hookspec
def lexigraft_decoders() -> Offers:
    """`Decoder` classes, by their `type` in tokenizer.json."""


@hookspec
def lexigraft_added_vocabularies() -> Offers:
    """`AddedVocabulary` classes, by the `type` under which a tokenizer.json keeps one."""


@hookspec
def lexigraft_trainers() -> Offers:
    """`Trainer` classes, each under the name of the model that it makes."""


@hookspec
def lexigraft_presets() -> Offers:
    """Functions that take a registry and return an untrained tokenizer."""


@hookspec
def lexigraft_tokenizer_formats() -> Offers:
    """`Format` classes: other ways to keep a tokenizer on disk. The one named "folder" is for pretrained models."""


@hookspec
def lexigraft_tokenizer_classes() -> Offers:
    """Readers and writers of a pretrained folder's files, by the `tokenizer_class` that cuts its text in Python."""


@hookspec
def lexigraft_readers() -> Offers:
    """`Reader` classes: kinds of corpus file."""


@hookspec
def lexigraft_executors() -> Offers:
    """`Executor` classes: places where counting and encoding run."""


@hookspec
def lexigraft_steps() -> Offers:
    """`Step` classes that are written by hand. An operation is less work."""


@hookspec
def lexigraft_commands() -> Offers:
    """`Command` classes that parse their own arguments. An operation is less work."""


@hookspec
def lexigraft_operations() -> Offers:
    """Typed functions, or an `Operation` for one. Each becomes a command and a step, with help and a schema."""


@hookspec
def lexigraft_initializers() -> Offers:
    """Ways to start the embedding rows of new tokens, when a model is grafted."""


@hookspec
def lexigraft_calibrators() -> Offers:
    """Ways to train the embedding rows of new tokens, after a model is grafted."""


@hookspec(firstresult=True)
def lexigraft_count(tokenizer: Any, texts: Iterable[str], cuts: bool, options: Mapping[str, Any]) -> WordCounts | None:
    """Count words as `WordCounter(tokenizer, cuts)` does, under the `options` of `count_words`."""


@hookspec(firstresult=True)
def lexigraft_migrate(document: Mapping[str, Any], source: str) -> Mapping[str, object] | None:
    """The model and the four stages of a tokenizer.json of version "2.0", by their keys, as "1.0" would have them.

    Each component in `document` and in the result maps its keys to their undecoded JSON, as `msgspec.Raw`.
    """


@hookspec(firstresult=True)
def lexigraft_infer_type(kind: str, keys: Collection[str]) -> str | None:
    """The `type` of a component that an old file gives without one, judged by its keys; None if it is not yours."""
