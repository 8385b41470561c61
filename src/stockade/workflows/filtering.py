"""From `--filter` and files to a mail filter and the raw messages that it is examined on."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from stockade._util.errors import InputError
from stockade.filters import Bogofilter, Command, Rspamd, SpamAssassin
from stockade.filters.base import MailFilter
from stockade.mail.editing.message import message_around
from stockade.workflows.inputs import threat_on
from stockade.workflows.job import Job, PreparedData

_KNOWN: dict[str, Callable[..., MailFilter]] = {
    "bogofilter": Bogofilter,
    "spamassassin": SpamAssassin,
    "rspamd": Rspamd,
}
_WRAPPED = "Made each text the body of a message with no sender or subject, which rules may punish."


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


def read_messages(job: Job) -> PreparedData:
    """Read the data as the raw messages that a filter takes."""
    threat, data = job.read_threat(), job.source.read(job.seed, raw_mail=True)
    if not isinstance(data.samples, list):
        raise InputError("a filter reads mail, and this data has columns; give folders of mail")
    if not isinstance(data.samples[0], bytes):
        messages = [message_around(text) for text in data.samples]
        data = replace(data, samples=messages, notes=(*data.notes, _WRAPPED))
    return PreparedData(data, threat_on(data, threat))
