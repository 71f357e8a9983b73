"""Which route a task takes: scored first on its declared paths, then on its whole diff at each gate."""

from collections.abc import Collection
from difflib import unified_diff
from itertools import chain

from nightlatch.model.errors import Refusal
from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import Rerouted
from nightlatch.runs.risk import Risk, Route, assess, stricter
from nightlatch.runs.site import Site
from nightlatch.runs.task_file import Orders
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import CODE, matches


def first_route(orders: Orders, site: Site, point: str, sensitive: Collection[str]) -> Route:
    task = orders.task
    if not orders.workflow.has_routes:
        return Route.STANDARD
    if task.route is Route.THIN and not task.scope:
        raise Refusal(
            f"{orders.path}: The thin route needs `scope`, since the risk is scored on those paths."
        )
    risk = _assess(orders, Snapshot(site.points, point), task.scope, "", sensitive)
    if risk.too_light(task.route):
        raise Refusal(
            f"{orders.path}: The task declares the {task.route} route, and its risk calls for {risk.route} "
            f"({'; '.join(risk.reasons)}). Nothing was started."
        )
    return task.route or stricter(Route.STANDARD, risk.route)


def stricter_route(journal: Journal, site: Site, point: str, sensitive: Collection[str]) -> Rerouted | None:
    orders, state = journal.orders, journal.state
    if not orders.workflow.has_routes or state.route == Route.FULL:
        return None
    paths = [path for path in site.work_of(state.shifts) if not matches(path, [f"/{orders.notes}"])]
    if not paths:
        return None
    before, after = Snapshot(site.points, journal.pins.origin), Snapshot(site.points, point)
    diffs = (
        unified_diff(before.text(path).splitlines(), after.text(path).splitlines(), lineterm="")
        for path in paths
    )
    risk = _assess(orders, after, paths, "\n".join(chain.from_iterable(diffs)), sensitive)
    if not risk.too_light(Route(state.route)):
        return None
    return Rerouted(risk.route, orders.workflow.phases_on(risk.route), "; ".join(risk.reasons))


def _assess(
    orders: Orders, tree: Snapshot, paths: Collection[str], diff: str, sensitive: Collection[str]
) -> Risk:
    sources = {path: tree.text(path) for path in tree.files if path.endswith(CODE)}
    return assess(paths, diff, domain=orders.task.domain, sensitive=sensitive, sources=sources)
