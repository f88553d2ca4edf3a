"""What the writers of all formats share: naming what a format cannot hold."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from typing import NamedTuple

from lexigraft import AddedToken, InvalidValueError, Tokenizer
from lexigraft.plugin import listed, warn
from lexigraft_formats.documents import Json, described


class Export(NamedTuple):
    """A tokenizer that is about to be written to `target`."""

    tokenizer: Tokenizer
    target: str | PathLike[str]
    format_name: str

    def refusal(self, what: str) -> InvalidValueError:
        return InvalidValueError(f"{self.target}: the {self.format_name} format cannot hold {what}")

    def model(self, types: Collection[str]) -> Json:
        """Return the model, which must be of one of the types that a format can hold."""
        model = described(self.tokenizer, "model") or {}
        if model["type"] not in types:
            raise self.refusal(f"a {model['type']} model, only {' or '.join(types)}")
        return model

    def check_plain_merges(self, model: Json, *more: str) -> None:
        """Refuse a BPE model with options that a list of merges cannot stand for. `more` names further ones."""
        keys = ("continuing_subword_prefix", "end_of_word_suffix", "dropout", *more)
        if model["type"] == "BPE" and (options := [key for key in keys if model.get(key)]):
            raise self.refusal(f"the model's {' and '.join(options)}")

    def report_losses(self, losses: Sequence[str], lossy: bool) -> None:
        """Refuse to leave out what decides ids, or with `lossy` only warn."""
        if losses and not lossy:
            raise self.refusal(f"{', or '.join(losses)}; set the option lossy to write the rest")
        if losses:
            warn(f"{self.target}: ids may differ, since it was written without {', or '.join(losses)}")

    def ordinary_added_tokens(self) -> list[str]:
        """List what is lost in a format that knows only the model's tokens and special ones."""
        tokens = [token.content for token in self.tokenizer.added_tokens.values() if not token.special]
        return [f"the matching of the added tokens {listed(tokens)}"] if tokens else []

    def report_special_tokens(self, recognized: Collection[str]) -> None:
        """Warn of special tokens that will be read back differently. A reader takes `recognized` ones as special."""
        special = [token for token in self.tokenizer.added_tokens.values() if token.special]
        names = {token.content for token in special}
        if unmarked := [token.content for token in special if token.content not in recognized]:
            warn(
                f"{self.target}: it cannot mark {listed(unmarked)} as special, so a reader will cut them into pieces; "
                "name all special tokens in the option special_tokens when you load it"
            )
        if plain := [token for token in recognized if token not in names]:
            warn(f"{self.target}: a reader will take {listed(plain)} for special tokens, which they are not here")
        if rules := matching_rules(special):
            warn(
                f"{self.target}: ids may differ around special tokens, as it was written without {', or '.join(rules)}"
            )

    def tokens_in_order(self) -> list[str | None]:
        """Return the token of each id, and None for an id that has none."""
        tokens: list[str | None] = [None] * self.tokenizer.id_limit
        for token, token_id in self.tokenizer.get_vocab().items():
            if (other := tokens[token_id]) is not None:
                raise self.refusal(f"two tokens with one id: {listed([other, token])}")
            tokens[token_id] = token
        return tokens


def matching_rules(tokens: Iterable[AddedToken]) -> list[str]:
    """List the flags that are lost in a format that matches a token by its text alone."""
    given = list(tokens)
    flags = ("lstrip", "rstrip", "single_word")
    flagged = {flag: [token.content for token in given if getattr(token, flag)] for flag in flags}
    return [f"{flag} on {listed(contents)}" for flag, contents in flagged.items() if contents]
