"""A reply, a reading of it and a follow-up question, by the baseline commit and by the present code."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import workloads
from measuring import TOLERANCE, agree, equal_replies
from versions import baseline_and_present

from innersay.cli.output import show_table
from innersay.models.local.engine import relative_error

CONVERSATIONS = 24
REPLY_TOKENS = 34
STEPS = ("reply", "read", "follow-up")


def conversation(bench):
    work = {
        "model": bench.name,
        "conversations": workloads.pushbacks(bench.count(CONVERSATIONS)),
        "tokens": bench.count(REPLY_TOKENS),
    }
    with baseline_and_present(bench.baseline) as versions:
        old, new = (converse(version, work) for version in versions)

    equal = equal_replies("conversation", new["replies"], old["replies"])
    error = max(relative_error(new[name][equal], old[name][equal]) for name in ("activations", "probabilities"))
    agree("conversation", error < TOLERANCE)
    rows = [*zip(STEPS, old["seconds"], new["seconds"], strict=True)]
    rows.append(("all three", old["seconds"].sum(), new["seconds"].sum()))
    show_table(("step", "baseline s", "present s", "ratio"), [(*row, row[1] / row[2]) for row in rows])
    print(f"{len(equal)}/{len(new['replies'])} replies are equal; activations and answers have error {error:.0e}")


def converse(version, work):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.json").write_text(json.dumps(work))
        script = Path(__file__).with_name("converse.py")
        subprocess.run([sys.executable, script, folder], env=version.environment, check=True)
        result = dict(np.load(Path(folder, "result.npz")))
    if not Path(result["source"].item()).is_relative_to(version.root):
        sys.exit(f"The {version.name} was imported from {result['source']}, and not from {version.root}.")
    return result
