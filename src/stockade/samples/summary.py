"""What was read, in counts and notes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataSummary:
    """Counts of all that was read, before any split.

    `samples` includes the unlabelled and unreadable. `trained_on` is 0 for the user's own model.
    `shows_samples` says that the user asked for the samples' names and content in the outputs.
    """

    samples: int
    malicious: int
    benign: int
    unlabelled: int = 0
    unreadable: int = 0
    trained_on: int = 0
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    shows_samples: bool = False
