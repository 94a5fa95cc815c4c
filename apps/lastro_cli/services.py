"""How a tool finds a service's databases."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from lastro.errors import Unavailable
from lastro.home import home_path
from lastro_cli.stack_folder import DATABASES_FILE, StackFolder

if TYPE_CHECKING:
    from lastro_runtime.settings import Schema


class DatabaseAccess(NamedTuple):
    owner_urls: list[str]
    """One for each database that has the schema, as the role that may migrate it."""
    app_role: str
    """The role that the service itself runs as."""


def schemas_of(service: str) -> dict[str, "Schema"]:
    """By the setting that names each database."""
    return dict(import_module(f"lastro_{service}.settings").SCHEMAS)


def find_databases(service: str, setting: str = "database_url") -> DatabaseAccess:
    """From `LASTRO_DATABASE_OWNER_URL` and `LASTRO_DATABASE_URL`, or else the local stack."""
    app_variable = f"LASTRO_{setting.upper()}"
    owner_variable = app_variable.removesuffix("URL") + "OWNER_URL"
    if owner_urls := os.environ.get(owner_variable, "").split():
        from lastro_runtime.addresses import one_url_per_server

        first_database = os.environ.get(app_variable, "").partition(" ")[0]
        if role := urlsplit(one_url_per_server(first_database)[0]).username:
            return DatabaseAccess(owner_urls, unquote(role))
        raise Unavailable(f"set {app_variable} too, with the name of the service's own role")
    home = StackFolder(home_path())
    if home.is_running() and (found := home.read(DATABASES_FILE).get(service, {}).get(setting)):
        return DatabaseAccess(**found)
    raise Unavailable(
        f"{service} is not running in {home.path}: run `lastro up`, or set {owner_variable}"
    )
