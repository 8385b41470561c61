"""Puts the workbench together, and runs it."""

import ipaddress
import secrets
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

import stockade
from stockade._util.errors import InputError
from stockade.workbench import api
from stockade.workbench.guard import Guard, Role


def new_tokens() -> dict[Role, str]:
    return {"tester": secrets.token_hex(24), "administrator": secrets.token_hex(24)}


def application(
    workbench: api.Workbench, tokens: Mapping[Role, str], names: Collection[str] = ()
) -> Guard:
    """The API and the page, behind the guard. `names` are the host names to answer to."""
    # FastAPI's own documentation pages load their scripts from other hosts.
    app = FastAPI(
        title="Stockade workbench", version=stockade.__version__, docs_url=None, redoc_url=None
    )
    app.state.workbench = workbench
    app.include_router(api.everyone)
    app.include_router(api.administrators)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    app.exception_handler(InputError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    return Guard(app, tokens, names)


@dataclass(frozen=True)
class Listener:
    """A port that is taken before the models are trained, so that a clash shows at once."""

    socket: socket.socket

    @classmethod
    def at(cls, host: str, port: int) -> "Listener":
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listening = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"cannot listen on {host}, port {port}: {reason}; try --port"
            ) from error
        # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(listening)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/"

    @property
    def is_private(self) -> bool:
        return ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback

    def server(self, app: Guard) -> uvicorn.Server:
        """A server that logs no request, and believes no proxy's word on who the client is."""
        return uvicorn.Server(
            uvicorn.Config(
                app,
                log_level="warning",
                access_log=False,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                timeout_graceful_shutdown=2,
            )
        )


async def _refused(_: Request, error: InputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """Name the first fault of a request. FastAPI's own answer would send the whole input back."""
    first = error.errors()[0]
    is_unparsed = first["type"] == "json_invalid" or first["loc"] == ("body",)
    cure = "the body must be a JSON object, sent with Content-Type: application/json"
    detail = cure if is_unparsed else f"{first['loc'][-1]}: {first['msg']}"
    if first["type"] == "string_too_long":
        detail = api.TOO_LONG
    return JSONResponse({"detail": detail}, 422)
