"""Pickles of records name `alongside._values._rebuild_record`, so that name must stay."""

from alongside._calls.values import _rebuild_record

__all__ = ["_rebuild_record"]
