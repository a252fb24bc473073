"""innersay beside its peers and an earlier commit, in one run. It fails if two sides give different values."""

import argparse
import sys
from pathlib import Path

from audit import audit
from conversation import conversation
from measuring import Bench, timed
from probes import probes
from rates import decoding, prefill
from reading import engine, scaling
from steering import null, sweep

from innersay.models.types import DEFAULT_MODEL

# They run in this order. The audit is first because a child's peak memory starts at its parent's, model included.
PARTS = (audit, conversation, scaling, prefill, decoding, null, sweep, probes, engine)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Llama-shaped model")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the prompts and tokens, for a trial")
    parser.add_argument("--size", default="quick", choices=("smoke", "quick", "full"), help="the audit's size")
    parser.add_argument("--baseline", default="9631ddf", help="the commit to compare with")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the two audits")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the peers' Python")
    given = parser.parse_args()
    if unknown := set(given.only) - set(parts):
        parser.error(f"There is no part {', '.join(sorted(unknown))}. Name some of: {', '.join(parts)}.")
    if not 0 < given.scale <= 1:
        parser.error("--scale is a share. Give a number above 0 and at most 1.")

    sys.stdout.reconfigure(line_buffering=True)  # so that a log shows each result as soon as it is known
    bench = Bench(given.model, given.scale, given.size, given.baseline, given.keep, given.peers)
    for name, part in parts.items():
        if not given.only or name in given.only:
            print(f"\n== {name}")
            _, seconds = timed(part, bench)
            print(f"The part took {seconds:.0f} s.")


if __name__ == "__main__":
    main()
