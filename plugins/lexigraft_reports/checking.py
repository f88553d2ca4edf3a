"""Looking for faults in a tokenizer that loads."""

from collections.abc import Iterator
from os import PathLike

from lexigraft import Tokenizer
from lexigraft.plugin import Vocab, abilities, counted, listed, quoted
from lexigraft_reports.findings import Finding, Findings, Kind
from lexigraft_reports.reachability import unknown_token, unreachable_tokens
from lexigraft_reports.weights import misfits
from lexigraft_reports.words import impossible_tokens


def find_faults(tokenizer: Tokenizer, folder: str | PathLike[str] | None) -> Findings:
    model = tokenizer.model
    faults = [*_shared_ids(tokenizer), *_roles(tokenizer), *_fixed_ids(tokenizer)]
    if abilities.can(model, abilities.SelfChecking):
        faults += [Finding("model", problem) for problem in model.problems()]
    notes = list(_plain_roles(tokenizer))
    unreachable: dict[tuple[bool, str], list[str]] = {}
    unspelt = unreachable_tokens(tokenizer)
    for token_id, token in unspelt.items():
        unreachable.setdefault(_judge_unreachable(tokenizer, token_id, token), []).append(token)
    for (is_fault, why), tokens in unreachable.items():
        message = f"{counted(len(tokens), 'token')} {why}: {listed(tokens)}"
        (faults if is_fault else notes).append(Finding("unreachable", message, tuple(tokens)))
    further = [*impossible_tokens(tokenizer, unspelt), *(() if folder is None else misfits(tokenizer, folder))]
    for is_fault, finding in further:
        (faults if is_fault else notes).append(finding)
    return Findings(tuple(faults), tuple(notes))


def _judge_unreachable(tokenizer: Tokenizer, token_id: int, token: str) -> tuple[bool, str]:
    """Whether an unreachable token is a fault, and why it is unreachable."""
    model = tokenizer.model
    if not abilities.can(model, abilities.Building) or model.builds(token):
        # A model that ranks several spellings of a word still has a use for one that is not the best.
        return not hasattr(model, "nbest"), "whose own text the model spells with other tokens"
    if len(tokenizer.pre_tokenize(tokenizer.decode([token_id]))) == 1:
        return True, "that nothing in the model makes"
    return False, "that no word could be, such as placeholders"


def _shared_ids(tokenizer: Tokenizer) -> Iterator[Finding]:
    vocab = Vocab.of(tokenizer.model.vocab)
    shared = vocab.shared_ids()
    for token_id, added in tokenizer.added_tokens.items():
        if (other := vocab.token(token_id)) is not None and other != added.content:
            shared[token_id] = list(dict.fromkeys([*shared.get(token_id, [other]), added.content]))
    if shared:
        cases = [f"{token_id} is {' and '.join(map(quoted, tokens[:3]))}" for token_id, tokens in shared.items()]
        more = f"; and {len(cases) - 5:,} more" if len(cases) > 5 else ""
        yield Finding("shared id", "; ".join(cases[:5]) + more, tuple(t for tokens in shared.values() for t in tokens))


def _roles(tokenizer: Tokenizer) -> Iterator[Finding]:
    used = [("the model", "unk", unknown_token(tokenizer.model))]
    if tokenizer.padding is not None:
        used.append(("padding", "pad", tokenizer.padding.pad_token))
    for step in abilities.flatten(tokenizer.post_processor):
        if abilities.can(step, abilities.NamingRoles):
            used += [("the post-processor", role, token) for role, token in step.roles.items()]
    roles = tokenizer.roles
    for role, token in roles.items():
        if tokenizer.token_to_id(token) is None:
            yield Finding("role", f"the {role} token {quoted(token)} is not in the vocabulary", (token,))
    for user, role, other in used:
        if other is not None and roles.get(role, other) != other:
            message = f"the {role} token is {quoted(roles[role])}, but {user} uses {quoted(other)}"
            yield Finding("role", message, (roles[role], other))


def _plain_roles(tokenizer: Tokenizer) -> Iterator[Finding]:
    for role, token in tokenizer.roles.items():
        if (token_id := tokenizer.token_to_id(token)) is not None:
            added = tokenizer.added_tokens.get(token_id)
            if added is None or not added.special:
                message = f"the {role} token {quoted(token)} is not a special token, so decoding never skips it"
                yield Finding("role", message, (token,))


def _fixed_ids(tokenizer: Tokenizer) -> Iterator[Finding]:
    fixed: list[tuple[Kind, str, int]] = []
    for sequences in (1, 2):
        slots = tokenizer.layout(sequences)
        fixed += [("post-processor", slot.token, slot.id) for slot in slots if slot.sequence is None]
    if (padding := tokenizer.padding) and padding.pad_token is not None and padding.pad_id is not None:
        fixed.append(("padding", padding.pad_token, padding.pad_id))
    for kind, token, token_id in dict.fromkeys(fixed):
        if tokenizer.id_to_token(token_id) != token:
            right = tokenizer.token_to_id(token)
            truth = "that token is not in the vocabulary" if right is None else f"its id in the vocabulary is {right}"
            yield Finding(kind, f"it gives {quoted(token)} the id {token_id}, but {truth}", (token,))
