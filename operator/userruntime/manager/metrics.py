"""The metrics that the operator and the node agent share."""

import aiohttp
from prometheus_client import Counter

_API_REQUESTS = Counter(
    "userruntime_api_requests",
    'Requests to the API server, by the status of the answer, or "none".',
    ["method", "code"],
)


async def count_request(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    code = "none"
    try:
        response = await send(request)
        code = str(response.status)
        return response
    finally:
        _API_REQUESTS.labels(request.method, code).inc()
