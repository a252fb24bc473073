"""Records the noise of real runs for `innersay calibrate`: python recipes/record_noise.py RUN...

Each study of each run replaces that model's recording in the study's own folder.
"""

import shutil
import sys
from pathlib import Path

from innersay import studies
from innersay.store.folder import RunFolder
from innersay.study.recordings import record
from innersay.study.storage import load_observations
from innersay.workflows.run import slug

for path in sys.argv[1:]:
    run = RunFolder.open(Path(path))
    for study in run.manifest.studies:
        folder = Path(studies.__path__[0], study.replace("-", "_"), "recorded", slug(run.manifest.model.name))
        shutil.rmtree(folder, ignore_errors=True)
        record(load_observations(run, study), folder)
        print(folder)
