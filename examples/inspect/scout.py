"""A Scout job that scores the transcripts in a folder of Inspect logs with a probe.

scout scan examples/inspect/scout.py -T logs -S run="$PWD/runs/honesty"
"""

from inspect_scout import ScanJob, scanjob

from innersay.integrations.inspect_ai import probe_scanner


@scanjob
def honesty(run: str) -> ScanJob:
    return ScanJob(scanners=[probe_scanner(run)], max_processes=1)  # each process would load the model
