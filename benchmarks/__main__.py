"""Run every benchmark, or those named: `python -m benchmarks linear texts enron`."""

import sys
from importlib import import_module

from stockade import workers

BENCHMARKS = """linear texts enron trees hard_trees url_trees catboost_speed kernel networks
pipelines black_box bogofilter limited selection selection_oracle selection_kernel hardening tricks
hardening_counts hardening_tables groot multiple_instances alarms evasion_alarms recovery watching
workbench cores million features growth""".split()

for name in sys.argv[1:] or BENCHMARKS:
    benchmark = import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{benchmark.__doc__}\n", flush=True)
    # As its peers do, Stockade works in one process, unless the benchmark says otherwise.
    with workers(jobs=1):
        benchmark.main()
