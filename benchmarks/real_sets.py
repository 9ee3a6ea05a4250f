"""Error rates of the default pipeline on real sets.

python benchmarks/real_sets.py DATA OUT
"""

import sys
from pathlib import Path

from measures import SETTINGS, eer, evaluated, matched_at_1e4, measured_fmrs, row


def main(data: Path, out: Path) -> None:
    row("set", "images", "refused", "EER", "interval", "FNMR", "false matches", "matched at FMR 1e-4", *SETTINGS)
    for name in ("interval", "lamp", "casia-v1", "mmu1", "openeds"):
        report, pairs = evaluated(data / name, out)
        interval = "{:.3%} to {:.3%}".format(*report["eer_interval"])
        at_default = f"{report['fnmr_at_threshold']:.2%}", f"{report['false_matches']} of {report['impostor_pairs']:,}"
        counts = report["images"], len(report["refused"])
        row(name, *counts, eer(pairs), interval, *at_default, matched_at_1e4(pairs), *measured_fmrs(pairs))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
