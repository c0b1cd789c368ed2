"""Each test runs on `linkaudit.records.NamedTuple` and on the original, which must agree."""

import copy
import pickle
import typing

import pytest

from linkaudit import records
from linkaudit.results.finding import Failure


@pytest.fixture(params=[typing.NamedTuple, records.NamedTuple], ids=["typing", "linkaudit"])
def base_class(request):
    return request.param


@pytest.fixture
def node_class(base_class):
    class Node(base_class):
        """A docstring."""

        name: str
        index: int = 1  # also a method of `tuple`
        parent: Undefined | None = None  # noqa: F821

        @property
        def label(self):
            return f"{self.name}:{self.index}"

    return Node


def test_construction_and_attributes(node_class):
    node = node_class("a", parent="b")
    assert (node, node.label, node.parent) == (("a", 1, "b"), "a:1", "b")
    assert node_class._make(node) == node_class(*node) == node_class(**node._asdict())
    assert repr(node) == "Node(name='a', index=1, parent='b')"
    assert node_class._fields == node_class.__match_args__ == ("name", "index", "parent")
    assert node_class._field_defaults == {"index": 1, "parent": None}
    assert (node_class.__doc__, type(node_class)) == ("A docstring.", type)


def test_replacement_keeps_the_class(node_class):
    for node in (node_class("a")._replace(index=2), copy.replace(node_class("a"), index=2)):
        assert (type(node), node) == (node_class, ("a", 2, None))


def test_invalid_use_raises(node_class):
    for arguments in ((), (1, 2, 3, 4)):
        with pytest.raises(TypeError):
            node_class(*arguments)
    with pytest.raises(TypeError):
        node_class._make(["a"])
    with pytest.raises(TypeError, match="size"):
        node_class("a")._replace(size=1)
    for name in ("name", "size"):
        with pytest.raises(AttributeError):
            setattr(node_class("a"), name, 1)


def test_a_required_field_cannot_follow_a_default(base_class):
    with pytest.raises(TypeError, match="default"):

        class Invalid(base_class):
            first: int = 0
            second: int


def test_a_record_can_be_sent_to_a_worker():
    failure = pickle.loads(pickle.dumps(Failure("path", "cause")))
    assert (type(failure), failure) == (Failure, ("path", "cause"))
