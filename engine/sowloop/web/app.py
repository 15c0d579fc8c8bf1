"""Map each address to its page."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sowloop.core.errors import BadEvidence, BadUsage, Denied, MachineFault
from sowloop.web import charts, diagrams, forms, inbox, orders, player, project
from sowloop.web.context import WebContext
from sowloop.web.decider import EXPECTED
from sowloop.web.guard import AccessGuard, WebAccess, same
from sowloop.web.page import Page

View = Callable[[Page], Response]


def _news(page: Page) -> Response:
    return page.render("news.html")


def _nowhere(page: Page) -> Response:
    raise BadUsage("there is no such page")


PAGES: dict[str, View] = {
    "/": inbox.inbox_page,
    "/confirm": inbox.confirm_page,
    "/orders/{name}": orders.order_page,
    "/orders/{name}/lines": orders.more_lines,
    "/orders/{name}/conflicts": inbox.conflicts,
    "/orders/{name}/skip": inbox.skip,
    "/runs/{name}": player.run_page,
    "/runs/{name}/frames": player.more_frames,
    "/backlog": project.backlog_page,
    "/sows": project.sows_page,
    "/sows/{name}": project.sow_page,
    "/log": project.log_page,
    "/log/audit": project.audit_result,
    "/charts": charts.charts_page,
    "/ontology": diagrams.ontology_page,
    "/news": _news,
    "/{name:path}": _nowhere,
}
ACTIONS: dict[str, View] = {
    "/select": forms.select,
    "/approve": forms.approve_many,
    "/orders/{name}/approve": forms.approve,
    "/orders/{name}/decline": forms.decline,
    "/orders/{name}/retry": forms.retry,
}


def application(context: WebContext, access: WebAccess) -> AccessGuard:
    """Build the ASGI application, behind its access checks."""

    def route(path: str, view: View, method: str) -> Route:
        async def endpoint(request: Request) -> Response:
            form = await request.form(max_files=0) if method == "POST" else FormData()
            if method == "POST" and not same(str(form.get("csrf", "")), access.csrf):
                return PlainTextResponse("This form did not come from one of this server's pages.\n", 403)
            return await run_in_threadpool(_answer, view, Page(context, access, request, form))

        return Route(path, endpoint, methods=[method])

    routes = [
        Mount("/static", StaticFiles(packages=[("sowloop.web", "static")])),
        *(route(path, view, "POST") for path, view in ACTIONS.items()),
        *(route(path, view, "GET") for path, view in PAGES.items()),
    ]
    return AccessGuard(Starlette(routes=[Mount(access.root, routes=routes)]), access)


def _answer(view: View, page: Page) -> Response:
    try:
        return view(page)
    except EXPECTED as error:
        if page.request.method == "POST":
            return forms.turn_away(page, str(error))
        status = 404 if isinstance(error, BadUsage) else 409 if isinstance(error, Denied | BadEvidence) else 500
        return page.render("error.html", status, message=error, audit=isinstance(error, BadEvidence | MachineFault))
