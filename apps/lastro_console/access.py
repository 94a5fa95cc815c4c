"""Who may look, and what their browser may do with a page."""

from base64 import b64decode
from hmac import compare_digest

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import SecretStr

from lastro_console.settings import ConsoleSettings
from lastro_runtime.addresses import split_address

PERSON = web.RequestKey("person", str)
_TOKEN_HOLDER = "local"
_REFUSAL = "Not signed in. On a local stack, open the address that `lastro status` prints.\n"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def auth_middleware(settings: ConsoleSettings) -> Middleware:
    # Browsers share cookies between ports, and one machine may run several stacks.
    cookie = f"lastro-console-{split_address(settings.listen)[1]}"

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if _matches(token := request.query.get("token", ""), settings.console_token):
            # One leading slash, since two would name another host.
            bare = request.rel_url.without_query_params("token")
            redirect = web.Response(status=303, headers={"Location": "/" + str(bare).lstrip("/")})
            redirect.set_cookie(cookie, token, httponly=True, samesite="Lax")
            return redirect
        if _matches(request.cookies.get(cookie, ""), settings.console_token):
            request[PERSON] = _TOKEN_HOLDER
        elif person := _person_from_proxy(request, settings.console_proxy_secret):
            request[PERSON] = person
        else:
            return web.Response(status=403, text=_REFUSAL)
        return await handler(request)

    return admit


async def add_security_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _person_from_proxy(request: web.Request, secret: SecretStr | None) -> str:
    """The proxy proves itself with a secret, since a forwarded port reaches loopback too."""
    try:
        login = b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
    except ValueError:
        return ""
    person, _, password = login.partition(":")
    return person if _matches(password, secret) else ""


def _matches(given: str, secret: SecretStr | None) -> bool:
    offered = given.encode(errors="replace")
    return secret is not None and compare_digest(offered, secret.get_secret_value().encode())
