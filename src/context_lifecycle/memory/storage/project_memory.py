"""The store that a command means, given where it runs and its `--store`."""

from __future__ import annotations

import os
from collections.abc import Mapping

from context_lifecycle.config.anchor import find_anchor
from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.errors import UsageError
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.memory.search.catalog import Source, private_stores, store_source
from context_lifecycle.memory.search.session_notes import history_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.memory.storage.note_store import Store


class ProjectMemory:
    def __init__(self, named: str | None, cwd: str, env: Mapping[str, str]) -> None:
        self._env = env
        self.anchor = find_anchor(cwd, env)
        self.project = self.anchor or checkout_of(os.path.realpath(cwd)) or os.path.realpath(cwd)
        if named is not None and not named.strip():
            raise UsageError("--store is empty.", "name a folder, or leave the option out.")
        self.named = os.path.realpath(os.path.expanduser(named)) if named else ""
        self.configured = self.named or (_configured_store(self.anchor) if self.anchor else "")

    @property
    def root(self) -> str:
        return store_dir(self.project, self.configured, self._env)

    def created(self) -> Store:
        """The store, made if need be, for writing."""
        from context_lifecycle.memory.storage.note_store import (
            Store,  # it loads YAML, which recall can spare
        )

        return Store.of_project(self.project, self.configured, self._env)

    def sources(self, *, all_projects: bool = False, history: bool = False) -> list[Source]:
        stores = dict.fromkeys([self.root, *(private_stores(self._env) if all_projects else ())])
        past = [history_source(self.anchor)] if history and self.anchor else []
        return [*map(store_source, stores), *past]


def _configured_store(anchor: str) -> str:
    from context_lifecycle.config.documents import load_config

    return load_config(anchor).memory.store
