"""Rewrites one message with a trick that costs a spammer nothing."""

from dataclasses import dataclass, replace
from email.message import EmailMessage

import numpy as np

from stockade._util.errors import InputError
from stockade.attacks.problem import Problem
from stockade.attacks.tricks.filler import filler_for
from stockade.attacks.tricks.plans import plans
from stockade.attacks.tricks.questions import Questioner
from stockade.hardening.options import HardeningOptions
from stockade.mail.parsing import mail_text
from stockade.threat.tricks import ALL, TRICKS, label_of
from stockade.threat.tricks.rewrite import Rewrite
from stockade.workbench.panel import Panel

TRICK_LABELS = {name: label_of(name) for name in (*TRICKS, ALL)}


@dataclass(frozen=True)
class Tricked:
    """The message as the models read it after a trick, and which `variant` of the trick that is."""

    text: str
    variant: str


def tricked(
    panel: Panel, model: str, text: str, trick: str, goal: HardeningOptions, longest: int
) -> Tricked:
    """The variant that gets past this model, if one does, and past most others; then the shortest.

    Variants of more than `longest` characters are left out.
    """
    if not (variants := _variants(panel, model, text, trick, goal)):
        raise InputError(f"the threat model does not allow {label_of(trick)}")
    tries = [Tricked(_rewritten(text, it), it.name) for it in variants]
    if not (tries := [it for it in tries if len(it.text) <= longest]):
        raise InputError(f"with {label_of(trick)} the text would exceed {longest:,} characters")

    def rank(attempt: Tricked) -> tuple[bool, int, int]:
        flagging = [it.model for it in panel.judge(attempt.text) if it.flagged]
        return model in flagging, len(flagging), len(attempt.text)

    return min(tries, key=rank)


def _variants(
    panel: Panel, model: str, text: str, trick: str, goal: HardeningOptions
) -> list[Rewrite]:
    examples = {**panel.examples, text: True}
    problem = Problem.of(
        panel.members[model].detector(),
        [*examples],
        goal.threat,
        budget=goal.budget,
        effort=goal.effort,
        targets=np.flatnonzero([*examples.values()]),
    )
    questioner = Questioner(problem)
    # Words alone, since the training mail is somebody's and must not reach the page.
    filler = replace(filler_for(problem, questioner), texts=())
    if trick in TRICKS:
        return questioner.allowed(TRICKS[trick].variants(filler))
    plan = plans(questioner, filler).get(trick)
    return plan.variants if plan else []


def _rewritten(text: str, variant: Rewrite) -> str:
    if not variant.needs_html:
        return variant(text)
    # Markup has to go through the mail reader, as that of an opened file does.
    mail = EmailMessage()
    mail.set_content(text)
    return mail_text(variant.on_message(bytes(mail)), "the message").strip()
