import re
from importlib import import_module
from pathlib import Path

from pydantic import TypeAdapter

from lastro.services import SERVICES
from lastro_runtime.settings import Settings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/settings.md").read_text("utf-8")
ROWS = re.findall(r"^\| `(LASTRO_\w+)` \| ?`?(.*?)`? ?\|", PAGE, re.MULTILINE)
SOURCES = {
    path: path.read_text("utf-8")
    for folder in ("libs", "services", "apps")
    for path in (ROOT / folder).rglob("*.py")
    if "_pb2" not in path.name
}


def declared():
    """The name and the field of every setting of every program."""
    for path, text in SOURCES.items():
        if re.search(r"^class \w+\(\w*Settings\)", text, re.MULTILINE):
            parts = path.relative_to(ROOT).with_suffix("").parts
            import_module(".".join(parts[2 if parts[0] == "services" else 1 :]))
    kinds = [Settings]
    for kind in kinds:
        kinds += kind.__subclasses__()
        for name, field in kind.model_fields.items():
            yield kind.model_config["env_prefix"] + name.upper(), field


def test_the_page_lists_every_variable_and_no_other():
    used = {name for name, _ in declared()}
    used |= set(re.findall(r"\bLASTRO_[A-Z_]*[A-Z]\b", "".join(SOURCES.values())))
    by_pattern = {f"LASTRO_{name.upper()}_ADDRESS" for name in SERVICES}
    composed = {"LASTRO_READ_DATABASE_OWNER_URL", "LASTRO_CARD_GATEWAY_ADDRESS"}

    assert {name for name, _ in ROWS} == (used | composed) - by_pattern


def test_the_page_gives_each_default_as_it_is():
    def agrees(shown, field):
        if field.is_required() or shown == "required":
            return field.is_required() and shown == "required"
        if isinstance(field.default, frozenset):
            return set(shown.split()) == field.default
        if not shown:
            return field.default in (None, "")
        return TypeAdapter(field.annotation).validate_python(shown) == field.default

    for name, field in declared():
        assert any(agrees(shown, field) for row, shown in ROWS if row == name), name
