"""One request for a page."""

from dataclasses import dataclass
from datetime import date, datetime

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from lastro.bank import Bank
from lastro.brasilia import parse_date
from lastro.ids import PARTITIONS
from lastro.money import format_reais
from lastro.payments.reasons import explain
from lastro.tax_ids import mask_tax_id, mask_tax_ids_in
from lastro_console import formats, payment_status, privacy
from lastro_console.answers import Missing
from lastro_console.consumers import ShardLoad
from lastro_console.settings import ConsoleSettings
from lastro_console.timeline import MAX_STEPS

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"max_steps": MAX_STEPS, "all_partitions": range(PARTITIONS)}
_TEMPLATES.tests["missing"] = lambda answer: isinstance(answer, Missing)
_TEMPLATES.filters |= {
    "reais": format_reais,
    "number": formats.number,
    "moment": formats.moment,
    "clock": formats.clock,
    "day": formats.day,
    "age": formats.age,
    "named": formats.named,
    "words": formats.words,
    "text": privacy.text,
    "masked": mask_tax_ids_in,
    "tax_id": mask_tax_id,
    "tone": payment_status.tone,
    "explain": explain,
}


@dataclass(frozen=True)
class PageContext:
    request: web.Request
    bank: Bank
    """Acts for the person who is looking."""
    now: datetime
    settings: ConsoleSettings
    load: ShardLoad

    @property
    def id(self) -> str:
        return self.request.match_info["id"]

    def query_text(self, name: str) -> str:
        return self.request.query.get(name, "").strip()

    def query_date(self, name: str) -> date | None:
        return parse_date(self.query_text(name)) if self.query_text(name) else None

    def page_link(self, token: str, name: str = "page") -> str:
        """The address of another page of this list, with the same filters."""
        return str(self.request.rel_url.update_query({name: token}))

    def render(self, template: str, *, status: int = 200, **values: object) -> web.Response:
        page = _TEMPLATES.get_template(f"{template}.html")
        html = page.render(context=self, now=self.now, status=status, **values)
        return web.Response(text=html, status=status, content_type="text/html")
