"""Plant a random fault in each of many random graphs, and count the verdicts. Exits 1 on a wrong one."""

import argparse
import collections
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from planted_faults import try_seed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    tally, wrong = collections.Counter[tuple[str, str]](), 0
    process = ProcessPoolExecutor(1)  # some faults make ONNX Runtime abort
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.graphs):
        try:
            with tempfile.TemporaryDirectory() as folder:
                fault, shows, verdict = process.submit(try_seed, Path(folder), seed).result()
        except BrokenProcessPool:
            tally["one that crashes the oracle", "none"] += 1
            process = ProcessPoolExecutor(1)
            continue
        tally["no fault" if fault is None else "a fault that shows" if shows else "one that does not", verdict] += 1
        is_wrong = verdict == "match" if shows else fault is None and verdict in ("mismatch", "refused")
        if is_wrong or (fault is None and verdict != "match"):
            print(f"{'WRONG ' * is_wrong}seed {seed}: {fault or 'no fault'}, {verdict}", flush=True)
        wrong += is_wrong
    for (planted, verdict), count in sorted(tally.items()):
        print(f"{planted:30}{verdict:18}{count:6,}")
    process.shutdown()
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
