"""A run's settings from a TOML file, with the flags on top."""

from pathlib import Path
from typing import Any

from innersay.common.errors import InputError
from innersay.data.toml import read_toml
from innersay.study.spec import RunSpec, make_spec

# The settings that may name a file or a folder.
PATHS = ("models", "judges", "data", "train_data", "adapter", "base", "teacher")
# The settings that are tables, where a flag replaces one entry and leaves the others.
TABLES = ("columns", "options")


def read_config(path: str | Path | None, **flags: Any) -> RunSpec:
    """Returns the run that a file and some flags describe. Flags win over the file.

    Args:
        path: The TOML file, if there is one. A path in it is taken from the file's folder, if it exists there.
        flags: The fields of `RunSpec` that were given on the command line.
    """
    if not path:
        return make_spec(flags)
    values = _read_toml(path)
    for name in values.keys() & PATHS:
        values[name] = _beside(Path(path).parent, values[name])
    for name, value in flags.items():
        if name in TABLES and isinstance(values.get(name), dict):
            values[name] |= value
        else:
            values[name] = value
    return make_spec(values, str(path))


def _read_toml(path: str | Path) -> dict[str, Any]:
    values = read_toml(path)
    if "judge" in values:  # a key is named after its flag
        if "judges" in values:
            raise InputError(f"{path} has both `judge` and `judges`, which mean the same. Keep one.")
        values["judges"] = values.pop("judge")
    return values


def _beside(folder: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, one) for one in value]
    if isinstance(value, str) and value and (folder / value).exists():
        return str(folder / value)
    return value
