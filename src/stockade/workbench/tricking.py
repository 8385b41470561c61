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
    """The message as the models read it after this `variant` of a trick, and which deliver it."""

    text: str
    variant: str
    delivered_by: list[str]


def tricked(
    panel: Panel, model: str, text: str, trick: str, goal: HardeningOptions, longest: int
) -> Tricked:
    """The variant that gets past this model, if one does, and past most others; then the shortest.

    Variants of more than `longest` characters are left out.
    """
    if not (variants := _variants(panel, model, text, trick, goal)):
        raise InputError(f"the threat model does not allow {label_of(trick)}")
    tries = [
        Tricked(new, variant.name, [it.model for it in panel.judge(new) if not it.flagged])
        for variant in variants
        if len(new := _rewritten(text, variant)) <= longest
    ]
    if not tries:
        raise InputError(f"with {label_of(trick)} the text would exceed {longest:,} characters")
    return max(
        tries, key=lambda it: (model in it.delivered_by, len(it.delivered_by), -len(it.text))
    )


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
