"""What was read, trained on and examined, and what it takes to repeat the run."""

from collections.abc import Iterator

from stockade._util.formatting import counted, listed
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, Notice, PageOnly, Paragraph
from stockade.report.json import versions
from stockade.samples.summary import DataSummary, SplitSummary


def blocks(report: AuditReport) -> Iterator[Block]:
    data, first = report.data, report.results[0]
    source = f" from {listed(data.sources, 3)}" if data.sources else ""
    lost = {"without a label": data.unlabelled, "unreadable": data.unreadable}
    others = "".join(f", {count:,} {why}" for why, count in lost.items() if count)
    trained = f"Trained on {data.trained_on:,}; examined" if data.trained_on else "Examined"
    scope = (
        f"Read {counted(data.samples, 'sample')}{source}: {data.malicious:,} malicious "
        f"({first.malicious_label}), {data.benign:,} benign ({first.benign_label}){others}. "
        f"{trained} {len(first.evasions):,} malicious and {first.benign_count:,} benign."
    )
    return data_blocks(scope, data, report.seed)


def data_blocks(scope: str, data: DataSummary, seed: int | None) -> Iterator[Block]:
    """The last section of a report. `scope` says how the samples were used."""
    yield Heading("The data")
    yield Paragraph(scope)
    if split := data.split:
        sentences = Paragraph(" ".join(_on_split(split)))
        yield sentences if split.by_time or split.by_group else PageOnly([sentences])
    yield Bullets(data.notes)
    yield PageOnly(_small_print(data, seed))


def _on_split(split: SplitSummary) -> Iterator[str]:
    if split.test_files:
        yield "The --test files were held out."
    elif split.by_time:
        yield "The latest rows were held out."
    else:
        whole = ", in whole groups" if split.by_group else ""
        yield f"About a quarter of each class was held out at random{whole}."
    if split.by_time:
        yield "No training sample is later than a held-out one."
    if split.by_group:
        yield (
            f"No group is on both sides: {split.training_groups:,} are for training and "
            f"{split.held_out_groups:,} held out."
        )
    if split.left_out:
        shared = "a group or a copy" if split.by_group else "a copy"
        yield f"Left out {counted(split.left_out, 'sample')} with {shared} on the other side."


def _small_print(data: DataSummary, seed: int | None) -> Iterator[Block]:
    if data.shows_samples:
        yield Notice("This report quotes the samples. Share it as you would the data.")
    else:
        yield Paragraph(
            "This report quotes no sample. Addresses and long numbers are masked, inferred "
            "categories are only counted, and inferred ranges are rounded.",
            "muted",
        )
    software = ", ".join(f"{package} {version}" for package, version in versions().items())
    seeded = "" if seed is None else f"Seed {seed}. "
    yield Paragraph(f"{seeded}Made with {software}.", "footer")
