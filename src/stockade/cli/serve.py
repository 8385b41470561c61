"""`stockade serve`."""

import socket
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from stockade._util.errors import missing_extra
from stockade.cli import options
from stockade.cli.options import argument, modelling
from stockade.cli.streams import complain, show, working
from stockade.cli.watchdog import exit_at_once

serving = partial(options.option, "Server")


@dataclass(frozen=True, kw_only=True)
class MailOptions(options.DataOptions):
    data: Annotated[
        list[Path] | None, argument("DATA", "Labelled mail or texts: files, folders or archives.")
    ] = None


def serve(
    given: MailOptions,
    *,
    limit: options.Limit = None,
    model: Annotated[
        Path | None, modelling("FILE", "A saved text model, alone or beside the others.")
    ] = None,
    trust_pickle: options.TrustPickle = False,
    threat: options.Threat = None,
    budget: options.Budget = 50,
    effort: options.Effort = 1,
    host: Annotated[
        str, serving("ADDRESS", "Where to listen. By default, this machine only.")
    ] = "127.0.0.1",
    port: Annotated[int, serving("N", "0 takes any that is free.")] = 8000,
    allow_host: Annotated[
        list[str] | None, serving("NAME", "A further name that browsers may use. Repeatable.")
    ] = None,
    database: Annotated[Path, serving("FILE", "Where submitted messages are kept.")] = Path(
        "workbench.db"
    ),
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Compose mail in the browser, see each filter's verdict, and teach the filters."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("the workbench", "web")
    with working(jobs):
        from stockade.hardening.options import HardeningOptions
        from stockade.threat.model import ThreatModel
        from stockade.workbench.preparing import saved_model, workbench_for
        from stockade.workbench.server import Listener, application, new_tokens
        from stockade.workbench.store import Store
        from stockade.workflows.job import Job

        has_mail = given.data or given.example or not model
        job = Job(given.source(), limit=limit, seed=seed) if has_mail else None
        attacker = ThreatModel.from_toml(threat) if threat else ThreatModel()
        goal = HardeningOptions(attacker, budget=budget, effort=effort, seed=seed)
        saved = saved_model(model, trust_pickle, given.read_options().malicious) if model else {}
        listener, tokens = Listener.at(host, port), new_tokens()
        workbench = workbench_for(job, saved, goal, Store(database))

    names = [host, *(allow_host or ())]
    if not listener.is_private:
        names.append(socket.gethostname())
        complain("Other machines can reach this server, and the tokens travel unencrypted.")
    # A browser sends no fragment to the server, so no log can hold the token.
    links = "".join(
        f"  {role + ':':<15}{listener.url}#token={token}\n" for role, token in tokens.items()
    )
    show(f"The workbench is ready. Open the link for your role; Ctrl-C stops it.\n\n{links}\n")
    try:
        listener.server(application(workbench, tokens, names)).run([listener.socket])
    finally:
        if workbench.retrainer.progress.is_running:
            # Native code that is still training may abort an orderly exit. Nothing is left to save.
            exit_at_once()
