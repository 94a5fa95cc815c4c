"""Servers from conda-forge, installed once per machine and user."""

import os
import sys
from pathlib import Path

from filelock import AsyncFileLock

from lastro_dev.stack.child import StackFailed
from lastro_dev.stack.options import StackSettings

STORES = ("postgresql 18.*", "valkey-server 9.*")


async def stores_dir(settings: StackSettings) -> Path:
    return settings.bin_dir or await provide(settings, "stores-18", STORES)


async def provide(settings: StackSettings, name: str, specs: tuple[str, ...]) -> Path:
    """The `bin` folder of these packages. What is on PATH may be another major version."""
    cache = settings.cache_dir or _default_cache()
    prefix = cache / name
    if not (prefix / "complete").exists():
        umask = os.umask(0o022)  # As root, PostgreSQL runs as another user, who must read these.
        try:
            cache.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(cache / "lock"):
                if not (prefix / "complete").exists():
                    await _install(specs, prefix, cache / "packages")
        finally:
            os.umask(umask)
    return prefix / "bin"


def _default_cache() -> Path:
    if os.geteuid() == 0:
        return Path("/var/cache/lastro")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "lastro"


async def _install(specs: tuple[str, ...], prefix: Path, downloads: Path) -> None:
    import rattler

    print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr)
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # Its errors share no base class.
        raise StackFailed(
            f"cannot install from conda-forge: {error}\n"
            "Without a network, set LASTRO_STACK_BIN_DIR to a folder that has these programs."
        ) from None
    (prefix / "complete").touch()
