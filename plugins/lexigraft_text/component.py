"""The decorator of this package's components."""

from typing import TYPE_CHECKING

import attrs

__all__ = ["component"]

if TYPE_CHECKING:
    from attrs import frozen as component
else:

    def component(cls):
        """`attrs.frozen`, but the classes share one `__repr__`, `__eq__` and `__hash__`.

        attrs would compile those for each class, which takes a tenth of the time of loading a small tokenizer.
        """
        cls = attrs.frozen(cls, repr=False, eq=False)
        cls.__repr__, cls.__eq__, cls.__hash__ = _show, _is_equal, _hash
        return cls

    def _values(self):
        return tuple([getattr(self, field.name) for field in type(self).__attrs_attrs__ if field.eq])

    def _show(self):
        formats = {field.name: repr if field.repr is True else field.repr for field in attrs.fields(type(self))}
        shown = [f"{name}={show(getattr(self, name))}" for name, show in formats.items() if show]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _is_equal(self, other):
        return _values(self) == _values(other) if type(other) is type(self) else NotImplemented

    def _hash(self):
        return hash((type(self), _values(self)))
