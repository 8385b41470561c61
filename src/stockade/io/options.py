"""The options that say how to read labelled files."""

from dataclasses import dataclass, field

from stockade.samples.dataset import Categories


@dataclass(frozen=True)
class ReadOptions:
    """What the user settled about the files. The rest is worked out from them."""

    label: str | None = None
    malicious: str | None = None
    text: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # A model's own inputs. They stay columns of a table, whatever they look like.
    keep: tuple[str, ...] = ()
    # For some of those, the strings that the model knows as categories, such as "NA" or "4+".
    known: Categories = field(default_factory=dict)
    # Those of them that the model reads as numbers, so that "$12" is 12.
    numbers: tuple[str, ...] = ()
    # Mail stays as its bytes, for a filter that reads whole messages.
    raw_mail: bool = False
    # The options serve several inputs, so one of them may lack the columns that are to be ignored.
    is_shared: bool = False
