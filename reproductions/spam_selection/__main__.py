"""The spam study: Figures 2 and 3, and weight evenness."""

from collections.abc import Sequence
from functools import partial

from reproductions.selection_study.command import parse, run
from reproductions.spam_selection.evenness import correlation, measure_models
from reproductions.spam_selection.study import DATA_FILE, DESIGN, draw, read_mails
from stockade import workers


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(DESIGN, DATA_FILE, arguments)
    mails = read_mails(options.data)
    with workers(options.jobs, options.scheduler):
        run(DESIGN, partial(draw, mails), options.out, options.repeats, options.resume)

    models = measure_models(mails)
    models.to_csv(options.out / f"{DESIGN.name}-evenness.csv", index=False)
    finding = f"\n{correlation(models)}"
    with (options.out / f"{DESIGN.name}-results.md").open("a", encoding="utf-8") as results:
        print(finding, file=results)
    print(finding)


if __name__ == "__main__":
    main()
