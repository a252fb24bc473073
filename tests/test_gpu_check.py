"""`make gpu-check` runs with only torch, transformers and peft, and can fail."""

import os
import subprocess
import sys
from pathlib import Path

from innersay.models.local.engine import Engine

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
BLOCKED = ("polars", "pydantic", "scipy", "sklearn", "typer", "rich", "joblib", "altair")
# A name that is None in sys.modules cannot be imported, and looks uninstalled to those who ask first.
WITHOUT_THEM = f"""
import sys
sys.modules.update(dict.fromkeys({BLOCKED}))
import gpu_check
gpu_check.main()
"""


def test_it_passes_on_a_cpu_without_the_other_libraries_or_the_hub():
    command = [sys.executable, "-c", WITHOUT_THEM, "--device", "cpu"]
    path = os.pathsep.join([str(BENCHMARKS), str(BENCHMARKS.parent / "src")])
    environment = os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1"}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    passed = [line.split()[0] for line in finished.stdout.splitlines() if line.endswith(" ok")]
    assert set(passed) == {"read", "steer", "gradient", "sample", "train"}


def test_every_case_catches_a_fault_in_the_fast_path(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import gpu_check

    engine = Engine(gpu_check.random_model("llama", gpu_check.TINY, "cpu", "float32"))
    config = engine.network.config
    plain_attention = config._attn_implementation

    def spoil(_module, _inputs, output):
        return output if config._attn_implementation == plain_attention else 1.01 * output

    engine.network.blocks[-2].self_attn.o_proj.register_forward_hook(spoil)
    assert gpu_check.check_engine(engine, gpu_check.SMALL.sizes) == list(gpu_check.CASES)
