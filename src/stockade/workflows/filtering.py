"""From `--filter` and files to a mail filter and the raw messages that it is examined on."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from stockade._util.errors import InputError
from stockade.filters import Bogofilter, Command, Rspamd, SpamAssassin
from stockade.filters.base import MailFilter
from stockade.mail.editing.message import message_around
from stockade.samples.dataset import Dataset
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import threat_on
from stockade.workflows.job import Job, PreparedData

_KNOWN: dict[str, Callable[..., MailFilter]] = {
    "bogofilter": Bogofilter,
    "spamassassin": SpamAssassin,
    "rspamd": Rspamd,
}


@contextmanager
def filter_session(
    job: Job, name: str, threat: ThreatModel | None
) -> Iterator[tuple[MailFilter, PreparedData, Dataset]]:
    """The filter, all that was read, and the messages to examine."""
    mail_filter = filter_named(name)
    whole = _as_messages(job.source.read_raw_mail(job.seed))
    data = job.test_samples(whole)
    note = "The filter must not have been trained on the mail examined, or the figures flatter it."
    material = PreparedData(whole, threat_on(whole, threat))
    yield mail_filter, material, replace(data, notes=(*data.notes, note))


def filter_named(name: str) -> MailFilter:
    """The filter that `--filter` means: a known one, perhaps with its place, or a command line."""
    kind, _, place = name.strip().partition(":")
    if known := _KNOWN.get(kind.lower()):
        return known(place) if place else known()
    try:
        arguments = shlex.split(name)
    except ValueError as error:
        raise InputError(f"--filter is not a command line: {str(error).lower()}") from None
    if not arguments:
        raise InputError(f"--filter needs {', '.join(_KNOWN)} or a command line")
    return Command(arguments)


def _as_messages(data: Dataset) -> Dataset:
    if not isinstance(data.samples, list):
        raise InputError("a filter reads mail, and this data has columns; give folders of mail")
    if isinstance(data.samples[0], bytes):
        return data
    note = "Made each text the body of a message with no sender or subject, which rules may punish."
    messages = [message_around(text) for text in data.samples]
    return replace(data, samples=messages, notes=(*data.notes, note))
