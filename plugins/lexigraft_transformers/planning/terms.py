"""Ranking terms by the tokens that each would save."""

from collections.abc import Iterable

import numpy as np

from lexigraft import Tokenizer
from lexigraft.plugin import batches
from lexigraft_editing import TermsReport, add_terms
from lexigraft_transformers.planning.report import TermSaving


def rank_terms(old: Tokenizer, terms: Iterable[str], texts: Iterable[str]) -> list[TermSaving]:
    """All the terms are added together, as `adapt` adds them, so a term gets no credit inside a longer one."""
    reports: list[TermsReport] = []
    new = add_terms(old, terms, report=reports.append)
    uses = np.zeros(new.id_limit, np.int64)
    for _, batch in batches(texts, 1 << 22):
        ids = new.encode_batch(batch, add_special_tokens=False, truncation=None, padding=None, seed=0).flat_ids
        uses += np.bincount(ids, minlength=len(uses))

    def ids_of(tokenizer: Tokenizer, text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False, truncation=None, padding=None, seed=0).ids)

    def saving_of(term: str) -> TermSaving:
        saved: dict[int, int] = {}  # by each token of the term, which may have one with a space and one without
        for text in (f"a {term}", f"a\n{term}"):
            if old.id_to_token((ids := ids_of(new, text))[-1]) is None:
                saved.setdefault(ids[-1], len(ids_of(old, text)) - len(ids))
        return TermSaving(term, int(uses[list(saved)].sum()), sum(int(uses[at]) * each for at, each in saved.items()))

    done = reports[0]
    return [
        *sorted(map(saving_of, (*done.folded, *done.added)), key=lambda each: (-each.tokens_saved, each.term)),
        *(TermSaving(term, 0, 0, "already one token") for term in done.present),
        *(TermSaving(term, 0, 0, "cannot be one token") for term in (*done.erased, *done.left_out)),
    ]
