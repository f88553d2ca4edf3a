"""A second added vocabulary, which shares no code with ours, goes through every operation."""

import json

import attrs
import pytest
import tokenizers

import lexigraft
from lexigraft import AddedToken, FileError, InvalidValueError, LexigraftWarning, Registry, Tokenizer
from lexigraft.plugin import Pruning, close_gaps, hookimpl, job_for
from lexigraft.testing import ConformanceError, check_added_vocabulary, check_operations
from small import TEXTS, trained


@attrs.frozen
class Alphabetical:
    """Once the model changes, all the added tokens follow it in the order of their names. It has only the protocol."""

    entries: tuple[AddedToken, ...] = ()

    @property
    def tokens(self):
        return {token.id: attrs.evolve(token, id=None) for token in sorted(self.entries, key=lambda token: token.id)}

    @property
    def ids(self):
        return {token.content: token.id for token in self.entries}

    def place_of(self, content):
        return "end"

    def add(self, tokens, place, vocab):
        entries = {token.content: token for token in self.entries}
        for token in tokens:
            token = token if isinstance(token, AddedToken) else entries.get(token, AddedToken(token))
            known = {**vocab, **{content: entry.id for content, entry in entries.items()}}
            free = known.get(token.content, max(known.values(), default=-1) + 1)
            entries[token.content] = attrs.evolve(token, id=free if token.id is None else token.id)
        return attrs.evolve(self, entries=tuple(entries.values()))

    def arrange(self, vocab):
        names = [*sorted(set(vocab) - set(self.ids), key=vocab.get), *sorted(self.ids)]
        final = {name: at for at, name in enumerate(names)}
        entries = tuple(attrs.evolve(token, id=final[token.content]) for token in self.entries)
        return attrs.evolve(self, entries=entries), {token: final[token] for token in vocab}


@attrs.frozen
class Crowded(Alphabetical):
    def add(self, tokens, place, vocab):
        return super().add([AddedToken(t, id=5) if t == "<|plain|>" else t for t in tokens], place, vocab)


class Plugin:
    @hookimpl
    def lexigraft_added_vocabularies(self):
        return {"Alphabetical": Alphabetical, "Crowded": Crowded}


REGISTRY = Registry([Plugin()])


def alphabetical(style="gpt2", registry=REGISTRY):
    tok = trained(style)
    added = Alphabetical().add(list(tok.added_tokens.values()), "end", tok.model.vocab)
    return tok.replace(added_vocabulary=added, registry=registry).with_tokens(["<z>", "<a>"])


@pytest.mark.parametrize("style", ["gpt2", "bert", "sentencepiece"])
def test_it_conforms_as_ours_does(style):
    tok = trained(style).replace(registry=REGISTRY)
    for empty in (Alphabetical(), type(tok.added_vocabulary)()):
        check_added_vocabulary(empty, tok, TEXTS[:2])


@pytest.mark.parametrize("style", ["gpt2", "bert", "sentencepiece"])
def test_the_operations_of_each_model_conform(style):
    check_operations(trained(style), TEXTS[:2])


def test_an_added_vocabulary_that_shares_an_id_is_caught():
    with pytest.raises(ConformanceError, match="two tokens share an id"):
        check_added_vocabulary(Crowded(), trained("gpt2").replace(registry=REGISTRY))


def test_a_model_that_does_not_fold_is_caught(monkeypatch):
    monkeypatch.setattr(type(trained("gpt2").model), "fold", lambda self, words, job: self)
    with pytest.raises(ConformanceError, match="fold moves no id, and does its work"):
        check_operations(trained("gpt2"), TEXTS[:2])


def test_its_own_rule_still_holds_after_every_operation_and_a_reload():
    tok = lexigraft.rename(lexigraft.prune(lexigraft.fold(alphabetical(), ["seashore"]), TEXTS, 5), {"<z>": "<b>"})
    tok = Tokenizer.from_str(lexigraft.extend(tok, ["kala kala"], 2).to_str(), registry=REGISTRY)
    assert tokenizers.Tokenizer.from_str(tok.to_str()).get_vocab() == tok.get_vocab()
    assert lexigraft.retrain(tok, TEXTS, vocab_size=270).added_vocabulary.ids == {
        "<a>": 267,
        "<b>": 268,
        "<|endoftext|>": 269,
    }


def test_it_is_never_replaced_in_silence():
    with pytest.warns(LexigraftWarning, match="Alphabetical cannot be saved.*standard added vocabulary"):
        alphabetical(registry=Registry()).to_str()
    with pytest.raises(FileError, match='"Alphabetical" was written by the package'):
        Tokenizer.from_str(alphabetical().to_str())
    edited = json.loads(alphabetical().to_str())
    edited["added_tokens"].pop()
    with pytest.raises(FileError, match='disagrees with added_tokens on "<a>"'):
        Tokenizer.from_str(json.dumps(edited), registry=REGISTRY)


def test_a_new_operation_needs_only_public_calls():
    tok = alphabetical()
    smaller = tok.model.prune(lexigraft.count_words(tok, TEXTS), job_for(Pruning, tok, remove=4))
    kept, closed = tok.with_model(smaller, keep_ids=True), close_gaps(tok, smaller)
    assert kept.get_vocab().items() < tok.get_vocab().items()
    assert (kept.id_limit, closed.id_limit) == (302, 298)
    assert type(kept.added_vocabulary) is type(closed.added_vocabulary) is Alphabetical


def test_a_model_may_not_take_an_added_tokens_id():
    tok = alphabetical()
    clashing = tok.model.with_vocab(tok.model.vocab.plus({"new": 300}))
    with pytest.raises(InvalidValueError, match='"new" the id 300, which belongs to the added token "<z>"'):
        tok.with_model(clashing, keep_ids=True)


@pytest.mark.parametrize("keep_ids", [False, True])
def test_the_protocol_is_enough_to_remove_an_added_token(keep_ids):
    before = alphabetical()
    tok = lexigraft.remove(before, ["<z>"], keep_ids=keep_ids)
    assert type(tok.added_vocabulary) is Alphabetical
    assert before.get_vocab().keys() - tok.get_vocab().keys() == {"<z>"}
    assert tok.encode("<a>").ids == [before.token_to_id("<a>" if keep_ids else "<z>")]
