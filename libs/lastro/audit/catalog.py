"""Audit's own fact types, and the look-up of any service's catalog by its name."""

from functools import cache
from importlib import import_module

from lastro.audit.v1 import facts_pb2
from lastro.facts.catalog import Catalog

AUDIT = Catalog("audit", facts_pb2)


@cache
def catalog_of(service: str) -> Catalog:
    catalog: Catalog = getattr(import_module(f"lastro.{service}.catalog"), service.upper())
    return catalog
