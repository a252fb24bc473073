"""Records the noise of real runs for `innersay calibrate`: python recipes/record_noise.py RUN...

Each study of each run replaces that model's recording in the study's own folder. A study with many rows says what
to keep of them, by a function `trimmed` in its module `simulate`.
"""

import shutil
import sys
from importlib import import_module
from pathlib import Path

from innersay import studies
from innersay.store.folder import RunFolder
from innersay.study.recordings import record
from innersay.study.storage import load_observations
from innersay.workflows.run import slug

for path in sys.argv[1:]:
    run = RunFolder.open(Path(path))
    for study in run.manifest.studies:
        package = study.replace("-", "_")
        observations = load_observations(run, study)
        if trimmed := getattr(import_module(f"{studies.__name__}.{package}.simulate"), "trimmed", None):
            observations = trimmed(observations)
        folder = Path(studies.__path__[0], package, "recorded", slug(run.manifest.model.name))
        shutil.rmtree(folder, ignore_errors=True)
        record(observations, folder)
        print(folder)
