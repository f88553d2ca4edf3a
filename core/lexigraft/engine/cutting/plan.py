"""The list of steps that cuts text for one tokenizer."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import frozen

from lexigraft.base.kernels import native_module
from lexigraft.engine.cutting.cutter import cut
from lexigraft.engine.cutting.matcher import AddedTokenMatcher, Pattern
from lexigraft.engine.cutting.native import native_cutter
from lexigraft.protocols.added_token import AddedToken


@frozen(eq=False)
class CuttingPlan:
    normalizers: list[Any]
    pre_tokenizers: list[Any]
    added: Mapping[int, AddedToken]
    """With `normalized` decided."""

    @cached_property
    def normalized(self) -> dict[int, str]:
        """What the normalizers make of added tokens that are matched after them, where that is another text."""
        contents = {i: token.content for i, token in self.added.items() if token.normalized and self.normalizers}
        if native_module("lexigraft"):
            forms = native_cutter(self.normalizers).join(list(contents.values())) if contents else []
        else:
            forms = ["".join(piece.text for piece in cut(self.normalizers, text)) for text in contents.values()]
        return {i: form for (i, content), form in zip(contents.items(), forms, strict=True) if form != content}

    def steps(self, *, training: bool = False) -> list[Any]:
        """For training, a special token is cut out wherever it occurs, whatever its flags: no trainer may see one."""
        raw, normalized = [], []
        for token_id, token in self.added.items():
            everywhere = training and token.special
            flags = token_id, token.single_word and not everywhere, token.lstrip, token.rstrip, token.special
            if token.normalized:
                normalized.append(Pattern(self.normalized.get(token_id, token.content), *flags))
            else:
                raw.append(Pattern(token.content, *flags))
            if everywhere and self.normalizers:
                normalized.append(Pattern(token.content, *flags))
                if token.normalized and not self._is_found_inside_text(token_id):
                    raw.append(Pattern(token.content, *flags))
        steps = [AddedTokenMatcher(raw), *self.normalizers, AddedTokenMatcher(normalized), *self.pre_tokenizers]
        return [step for step in steps if not isinstance(step, AddedTokenMatcher) or step.patterns]

    def _is_found_inside_text(self, token_id: int) -> bool:
        """False if the normalizers treat a token differently on its own, for example by prepending to it."""
        if token_id not in self.normalized:
            return True
        content = self.added[token_id].content
        text = "".join(piece.text for piece in cut(self.normalizers, f"x{content}x"))
        return content in text or self.normalized[token_id] in text
