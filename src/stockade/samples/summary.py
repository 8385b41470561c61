"""What was read, in counts and notes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SplitSummary:
    """How samples were split into training and test samples.

    `test_files` says that the user's own files were the test side. `left_out` counts the samples
    that are on neither side, since they share a group or a copy with the other one.
    """

    test_files: bool
    by_time: bool
    by_group: bool
    training: int
    held_out: int
    left_out: int
    training_groups: int | None = None
    held_out_groups: int | None = None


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
    split: SplitSummary | None = None
