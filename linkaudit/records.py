"""`typing.NamedTuple` with a cheaper class statement. Type checkers see the original.

An audit of one program defines about 90 of these classes. The original compiles a constructor and
validates the annotations for each, which would be a fifth of the time spent on imports.

Quote a forward reference in a module that every audit imports: an unquoted one costs 2 ms.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NamedTuple
else:
    from collections import namedtuple
    from functools import cache
    from types import FunctionType

    class _Record(tuple):
        __slots__ = ()

        @classmethod
        def _make(cls, values):
            record = tuple.__new__(cls, values)
            if len(record) != len(cls._fields):
                raise TypeError(f"expected {len(cls._fields)} values, not {len(record)}")
            return record

        def _replace(self, /, **changes):
            record = tuple.__new__(type(self), map(changes.pop, self._fields, self, strict=True))
            if changes:
                raise TypeError(f"{type(self).__name__} has no field {', '.join(changes)}")
            return record

        __replace__ = _replace

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            values = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
            return f"{type(self).__name__}({values})"

    @cache
    def _get_template(field_count):
        """The constructor and the field descriptors, which classes of one length can share."""
        template = namedtuple("Template", [f"field{index}" for index in range(field_count)])
        return template.__new__, [getattr(template, name) for name in template._fields]

    def _list_fields(record_class):
        try:
            return tuple(record_class.__annotations__)
        except NameError:  # an unquoted forward reference
            from annotationlib import Format, get_annotations

            return tuple(get_annotations(record_class, format=Format.FORWARDREF))

    def _create_class(name, namespace):
        record_class = type(name, (_Record,), namespace | {"__slots__": ()})
        fields = record_class._fields = record_class.__match_args__ = _list_fields(record_class)
        defaults = {field: namespace[field] for field in fields if field in namespace}
        if tuple(defaults) != fields[len(fields) - len(defaults) :]:
            raise TypeError(f"{name}: a field with no default follows a field with a default")
        record_class._field_defaults = defaults
        constructor, descriptors = _get_template(len(fields))
        code = constructor.__code__.replace(co_varnames=("_cls", *fields), co_qualname=name)
        record_class.__new__ = staticmethod(
            FunctionType(code, constructor.__globals__, "__new__", tuple(defaults.values()))
        )
        for field, descriptor in zip(fields, descriptors, strict=True):
            setattr(record_class, field, descriptor)
        return record_class

    class _NamedTupleMeta(type):
        def __new__(cls, name, _bases, namespace):
            return _create_class(name, namespace)

    NamedTuple = type.__new__(_NamedTupleMeta, "NamedTuple", (), {})


__all__ = ["NamedTuple"]
