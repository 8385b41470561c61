"""The JSON API. A tester's routes answer with verdicts alone."""

import csv
import io
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade.hardening.options import HardeningOptions
from stockade.mail.parsing import looks_like_mail, mail_text, split_messages
from stockade.mail.parts import Part, text_parts
from stockade.report.spreadsheets import inert_cell
from stockade.storage.saving import model_bytes
from stockade.workbench.explaining import Explanation, explain
from stockade.workbench.guard import LARGEST_MAIL, Role
from stockade.workbench.panel import HARDENED, Judgement, Panel
from stockade.workbench.passages import WorstPassage, worst_passages
from stockade.workbench.retraining import PanelRetrainer, Progress
from stockade.workbench.store import Label, Store, Submission, single_spaced
from stockade.workbench.tricking import TRICK_LABELS, Tricked, tricked

LONGEST_TEXT = 100_000
TOO_LONG = f"the text is too long; the limit is {LONGEST_TEXT:,} characters"
# Reading markup is slow, so a mail with more than this is refused unread.
_MOST_TEXT_BYTES = 10_000_000
_LARGEST_ID = 2**63 - 1


@dataclass
class Workbench:
    """What the routes share."""

    retrainer: PanelRetrainer
    store: Store
    goal: HardeningOptions
    queries: Counter[Role] = field(default_factory=Counter)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def count_query(self, role: Role) -> int:
        """How many queries that role has made, with this one."""
        with self._counting:
            self.queries[role] += 1
            return self.queries[role]

    def panel_with(self, model: str) -> Panel:
        if model not in (panel := self.retrainer.panel).members:
            raise HTTPException(404, "there is no such model")
        return panel


async def _workbench(request: Request) -> Any:
    return request.app.state.workbench


async def _role(request: Request) -> Any:
    return request.state.role


SharedWorkbench = Annotated[Workbench, Depends(_workbench)]
Caller = Annotated[Role, Depends(_role)]
MessageId = Annotated[int, Path(ge=0, le=_LARGEST_ID)]


async def _administrator(role: Caller) -> None:
    if role != "administrator":
        raise HTTPException(403, "this takes the administrator's token")


class MessageBody(BaseModel):
    text: Annotated[str, Field(max_length=LONGEST_TEXT)]


class Question(MessageBody):
    model: str


class TrickQuestion(Question):
    trick: str


class Labelling(BaseModel):
    label: Label | None


class Session(BaseModel):
    role: Role
    models: list[str]
    queries: int
    generation: int
    tricks: dict[str, str]
    largest_mail: int


class ModelVerdict(BaseModel):
    model: str
    flagged: bool


class Verdicts(BaseModel):
    verdicts: list[ModelVerdict]
    queries: int


class Receipt(Verdicts):
    id: int
    is_new: bool


class Scores(BaseModel):
    verdicts: list[Judgement]
    queries: int
    tester_queries: int
    passages: list[WorstPassage]


# The guard has checked the token; this only names the scheme in the description.
everyone = APIRouter(prefix="/api", tags=["everyone"], dependencies=[Depends(HTTPBearer())])
administrators = APIRouter(
    prefix="/api",
    tags=["administrator"],
    dependencies=[Depends(HTTPBearer()), Depends(_administrator)],
)


@everyone.get("/session")
def session(workbench: SharedWorkbench, role: Caller) -> Session:
    """Who the token is for, and what it may try. `generation` rises with each retraining."""
    return Session(
        role=role,
        models=[*workbench.retrainer.panel.members],
        queries=workbench.queries[role],
        generation=workbench.retrainer.progress.generation,
        tricks=TRICK_LABELS if role == "administrator" else {},
        largest_mail=LARGEST_MAIL,
    )


@everyone.post("/verdicts")
def verdicts(draft: MessageBody, workbench: SharedWorkbench, role: Caller) -> Verdicts:
    """Each model's verdict. It counts as one query, and the text is not kept."""
    judgements = workbench.retrainer.panel.judge(draft.text)
    return Verdicts(
        verdicts=[ModelVerdict(model=it.model, flagged=it.flagged) for it in judgements],
        queries=workbench.count_query(role),
    )


@everyone.post("/messages", status_code=201)
def submit(draft: MessageBody, workbench: SharedWorkbench, role: Caller) -> Receipt:
    """Keep a message for the administrator to review. The same text again gets the same id."""
    if not draft.text.strip():
        raise InputError("the message is empty")
    answer, is_new = verdicts(draft, workbench, role), not workbench.store.holds(draft.text)
    number = workbench.store.add(role, draft.text, {it.model: it.flagged for it in answer.verdicts})
    return Receipt(id=number, is_new=is_new, verdicts=answer.verdicts, queries=answer.queries)


@everyone.post("/mail", openapi_extra={"requestBody": {"content": {"message/rfc822": {}}}})
async def read_mail(request: Request) -> MessageBody:
    """The subject and decoded body of an `.eml` file, as the models read it."""
    return await run_in_threadpool(_text_of, await request.body())


@administrators.post("/scores")
def scores(draft: MessageBody, workbench: SharedWorkbench, role: Caller) -> Scores:
    """Each model's verdict, with its score and threshold, and any worst passage."""
    panel, text = workbench.retrainer.panel, draft.text
    judged = panel.judge(text)
    return Scores(
        verdicts=judged,
        queries=workbench.count_query(role),
        tester_queries=workbench.queries["tester"],
        passages=[it for by in judged for it in worst_passages(panel.members[by.model], text, by)],
    )


@administrators.post("/explanation")
def explanation(question: Question, workbench: SharedWorkbench) -> Explanation:
    """For one model: the words that drive its score, its instances and the cheapest evasion."""
    member = workbench.panel_with(question.model).members[question.model]
    return explain(member, question.text, workbench.goal)


@administrators.post("/trick")
def trick(question: TrickQuestion, workbench: SharedWorkbench) -> Tricked:
    """The message rewritten by a trick, in the variant that does best against one model."""
    if question.trick not in TRICK_LABELS:
        raise HTTPException(404, f"there is no such trick; try {', '.join(TRICK_LABELS)}")
    if not question.text.strip():
        raise InputError("the message is empty")
    asked = question.model, question.text, question.trick
    return tricked(workbench.panel_with(question.model), *asked, workbench.goal, LONGEST_TEXT)


@administrators.get("/messages")
def messages(
    workbench: SharedWorkbench,
    count: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Annotated[int | None, Query(ge=0, le=_LARGEST_ID)] = None,
) -> list[Submission]:
    """The newest submitted messages, or those before an id."""
    return workbench.store.newest(count, before)


@administrators.put("/messages/{number}/label")
def label(number: MessageId, given: Labelling, workbench: SharedWorkbench) -> Labelling:
    """Label a message, or with null take its label away."""
    if not workbench.store.label(number, given.label):
        raise HTTPException(404, "there is no such message")
    return given


@administrators.delete("/messages/{number}", status_code=204)
def delete(number: MessageId, workbench: SharedWorkbench) -> None:
    """Erase a message and its label. The models forget it when they are next trained."""
    if not workbench.store.delete(number):
        raise HTTPException(404, "there is no such message")


@administrators.get("/conflicts")
def conflicts(workbench: SharedWorkbench) -> list[list[int]]:
    """The ids in each group of copies that are labelled differently, and so not learnt from."""
    return workbench.store.conflicts()


@administrators.get("/training")
def training(workbench: SharedWorkbench) -> Progress:
    """Whether retraining is under way, and the security curves before and after the last one."""
    return workbench.retrainer.progress


@administrators.post("/training", status_code=202)
def retrain(workbench: SharedWorkbench) -> Progress:
    """Retrain in the background, on the data and every labelled message."""
    workbench.retrainer.start()
    return workbench.retrainer.progress


@administrators.get("/labelled.csv", response_class=Response)
def labelled(workbench: SharedWorkbench) -> Response:
    """The labelled messages, as a file that `stockade audit` reads."""
    rows = [(label, inert_cell(single_spaced(text))) for text, label in workbench.store.labelled()]
    csv.writer(file := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([("label", "text"), *rows])
    return _download(file.getvalue().encode("utf-8-sig"), "labelled.csv", "text/csv")


@administrators.get("/model.skops", response_class=Response)
def hardened_model(workbench: SharedWorkbench) -> Response:
    """The hardened model in use."""
    if (member := workbench.retrainer.panel.members.get(HARDENED)) is None:
        raise HTTPException(404, "there is no hardened model; start the workbench with DATA")
    return _download(model_bytes(member.model), "model.skops", "application/octet-stream")


def _text_of(data: bytes) -> MessageBody:
    if looks_like_mail(data):
        first, *others = split_messages(data)
        if others:
            raise InputError("that file holds several messages; give one")
        if sum(len(it.body) for it in text_parts(Part(first), "the file")) > _MOST_TEXT_BYTES:
            limit = f"the limit is {_MOST_TEXT_BYTES:,} bytes"
            raise HTTPException(413, f"that mail has too much text and markup; {limit}")
        text = mail_text(first, "the file")
    elif "\0" in (text := to_text(data)):
        raise InputError("that file is neither a mail nor a text")
    if not text.strip():
        raise InputError("that file holds no text")
    if len(text) > LONGEST_TEXT:
        raise HTTPException(413, TOO_LONG)
    return MessageBody(text=text)


def _download(content: bytes, name: str, kind: str) -> Response:
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
