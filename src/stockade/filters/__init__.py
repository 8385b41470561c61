"""Mail filters that run on this machine. Give one to `audit` or `evade`, with raw messages."""

from stockade.filters.bogofilter import Bogofilter
from stockade.filters.command import Command
from stockade.filters.rspamd import Rspamd
from stockade.filters.spamassassin import SpamAssassin

__all__ = ["Bogofilter", "Command", "Rspamd", "SpamAssassin"]
