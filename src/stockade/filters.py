"""Mail filters that run on this machine. Give one to `audit` or `evade`, with raw messages."""

from stockade.detectors.filters.bogofilter import Bogofilter
from stockade.detectors.filters.command import Command
from stockade.detectors.filters.rspamd import Rspamd
from stockade.detectors.filters.spamassassin import SpamAssassin

__all__ = ["Bogofilter", "Command", "Rspamd", "SpamAssassin"]
