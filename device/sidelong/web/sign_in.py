"""How a token comes in a request, and how a browser signs in and out."""

from fastapi import Response
from fastapi.requests import HTTPConnection
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from sidelong.station.tokens import Role

TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, auto_reload=False)
DOOR_PAGE = "/door"
PAGES: dict[str, tuple[Role, ...]] = {"/": ("admin", "operator"), DOOR_PAGE: ("admin", "operator", "door")}
NO_TOKEN = "Sidelong needs a token. `sidelong link` prints a sign-in link, and `sidelong token add` makes a token."
WRONG_TOKEN = "This token is not valid: it is mistyped, or has been revoked."


def host_and_port(request: HTTPConnection) -> tuple[str, str]:
    host = request.headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    return (name.strip("[]"), port) if port.isdigit() else (host.strip("[]"), "80")


def _cookie(request: HTTPConnection, page: str = "/") -> str:
    """Browsers share cookies between ports, and a machine may run two stations. The person's screen has its own."""
    return f"sidelong_{'door_' * (page == DOOR_PAGE)}{host_and_port(request)[1]}"


def _cookie_secret(request: HTTPConnection) -> str:
    """A screen that was given its own token keeps to it, whoever signs in to the dashboard in the same browser."""
    path, door, dashboard = request.scope["path"], *(request.cookies.get(_cookie(request, p)) for p in (DOOR_PAGE, "/"))
    if path in (DOOR_PAGE, "/api/screen"):
        return door or dashboard or ""
    return dashboard or (door if path.endswith((".js", ".css")) else None) or ""


def _by_link(request: HTTPConnection) -> bool:
    return request.scope["path"] in PAGES and "token" in request.query_params


def offered_secret(request: HTTPConnection) -> str:
    if _by_link(request):
        return request.query_params["token"].rpartition("token=")[2].strip()  # people paste the whole link
    scheme, _, secret = request.headers.get("authorization", "").rpartition(" ")
    return secret if secret and scheme.strip().lower() in ("bearer", "") else _cookie_secret(request)


def sign_out(request: HTTPConnection, response: Response) -> None:
    response.delete_cookie(_cookie(request))


def _form(status: int, message: str) -> Response:
    return HTMLResponse(TEMPLATES.get_template("sign-in.html").render(message=message), status)


def instead_of_page(request: HTTPConnection, secret: str, secure: bool) -> Response | None:
    """The sign-in form, or a redirect that moves the token from the address to a cookie. None shows the page."""
    path, token = request.scope["path"], request.state.token
    if not token:
        return _form(401, WRONG_TOKEN if secret else "")
    allowed = [page for page, roles in PAGES.items() if token.role in roles]
    if allowed and _by_link(request):
        redirect = RedirectResponse(page := path if path in allowed else allowed[0], 303)
        redirect.set_cookie(_cookie(request, page), secret, httponly=True, samesite="lax", secure=secure)
        return redirect
    if path not in allowed:
        return _form(403, f"The token {token.name!r} has the role {token.role}, which may not see this page.")
    return None
