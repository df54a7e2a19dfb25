"""Reads and records where a user lives, straight from the API server."""

from http import HTTPStatus

from userruntime.api import names
from userruntime.api.data_node import NodeReport, read_report
from userruntime.api.home import Home, HomeIndex, new_home, read_home
from userruntime.api.schema import Json
from userruntime.kube.api import Api, ApiError
from userruntime.kube.resources import DATA_NODES, HOMES


async def find_home(api: Api, user: str) -> Home | None:
    return await find_settled_home(api, user) or await _list_home(api, user)


async def find_settled_home(api: Api, user: str) -> Home | None:
    """The present state of the home, or None if it is missing or only a moment old.

    An up-to-date list may read every home from etcd, so the API server's cache supplies the name.
    """
    cached = await _list_home(api, user, resourceVersion="0")
    body = await api.find(HOMES.path(name=cached.name)) if cached else None
    return read_home(body) if cached and body and body["metadata"]["uid"] == cached.uid else None


async def _list_home(api: Api, user: str, **options: str) -> Home | None:
    listed = api.list(HOMES.path(), fieldSelector=f"spec.user={user}", **options)
    return HomeIndex([read_home(body) async for body in listed]).get(user)


async def create_home(api: Api, user: str, node: str) -> Json:
    """The user's new UserHome, or the one that somebody else created first."""
    try:
        return await api.request("POST", HOMES.path(), new_home(user, node))
    except ApiError as error:
        if error.code != HTTPStatus.CONFLICT:
            raise
        home = await api.request("GET", HOMES.path(name=names.home_name(user)))
        if home["spec"]["user"] != user:
            raise
        return home


async def read_reports(api: Api) -> dict[str, NodeReport]:
    listed = api.list(DATA_NODES.path())
    return {body["metadata"]["name"]: read_report(body) async for body in listed}


async def read_holders(api: Api, user: str) -> list[str]:
    """The nodes whose reports list the user."""
    return [name for name, report in (await read_reports(api)).items() if report.holds(user)]
