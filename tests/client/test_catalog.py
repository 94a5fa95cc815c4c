"""The one way in for facts, on a catalog whose `Paid` has had two successors."""

from types import SimpleNamespace

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from lastro.errors import UnknownFactType
from lastro.facts.catalog import Catalog


def facts_module(*names):
    file = FileDescriptorProto(name="toy.proto", package="toy", syntax="proto3")
    for name in names:
        message = file.message_type.add(name=name)
        message.field.add(name="note", number=1, type=FieldDescriptorProto.TYPE_STRING)
    descriptor = DescriptorPool().Add(file)
    kinds = {name: GetMessageClass(descriptor.message_types_by_name[name]) for name in names}
    return SimpleNamespace(DESCRIPTOR=descriptor, **kinds)


OLD = facts_module("Paid", "Noted")
NEW = facts_module("Paid", "PaidV2", "PaidV3", "Noted", "Greeted")
UPCASTERS = {
    NEW.Paid: lambda old: NEW.PaidV2(note=old.note + ", to 2"),
    NEW.PaidV2: lambda old: NEW.PaidV3(note=old.note + ", to 3"),
}


def stored(fact, amount_cents=0):
    body = fact.SerializeToString()
    return SimpleNamespace(type=type(fact).__name__, body=body, amount_cents=amount_cents)


def test_a_selection_reads_every_version_as_the_newest():
    paid = Catalog("toy", NEW, UPCASTERS).select(NEW.PaidV3)

    assert paid.read(stored(NEW.Paid(note="1"))) == NEW.PaidV3(note="1, to 2, to 3")
    assert paid.read(stored(NEW.PaidV3(note="3"))) == NEW.PaidV3(note="3")
    assert paid.read(stored(NEW.Noted(), amount_cents=5)) is None
    assert paid.type_names == {"Paid", "PaidV2", "PaidV3"}


@pytest.mark.parametrize("fact", [stored(NEW.PaidV2()), stored(NEW.Greeted(), amount_cents=1)])
def test_an_old_reader_will_not_skip_a_successor_or_an_unknown_amount(fact):
    with pytest.raises(UnknownFactType, match=fact.type):
        Catalog("toy", OLD).select(OLD.Paid).read(fact)


@pytest.mark.parametrize("fact", [NEW.PaidV2(), NEW.Greeted()])
def test_an_old_reader_skips_a_new_type_that_asks_nothing_of_it(fact):
    assert Catalog("toy", OLD).select(OLD.Noted).read(stored(fact)) is None


def test_a_successor_needs_its_upcaster():
    with pytest.raises(TypeError, match="PaidV2 needs both"):
        Catalog("toy", NEW, {NEW.Paid: UPCASTERS[NEW.Paid]})


def test_a_replaced_type_cannot_be_selected_since_it_would_never_come():
    with pytest.raises(TypeError, match="successor"):
        Catalog("toy", NEW, UPCASTERS).select(NEW.Paid)
