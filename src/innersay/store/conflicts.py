"""Whether a study may be written to a folder, given what the folder holds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.store.folder import RunFolder, input_file
from innersay.store.manifest import MANIFEST, REPORT, RESULTS, ModelRecord, NewerFormat, RecordedRequest
from innersay.store.migrations import upgraded
from innersay.store.request import paths_in, with_paths


@dataclass(frozen=True)
class StudyKey:
    """What makes one run of a study the same as another.

    Attributes:
        study: The study's name.
        model: The model under study.
        request: What the study is asked.
        unused: The request's fields that have no effect on this study, and so may differ.
    """

    study: str
    model: ModelRecord
    request: RecordedRequest
    unused: Sequence[str] = ()


@dataclass(frozen=True)
class Conflict:
    """What stands in a study's way.

    Attributes:
        held: What the folder holds, for a message.
        replaced: The studies that would have to go.
    """

    held: str
    replaced: Sequence[str] = ()


def held_run(path: Path) -> RunFolder | None:
    """Returns the run in a folder, or None if it holds none that can be read.

    Args:
        path: The folder, which need not exist.
    """
    try:
        return RunFolder.open(path)
    except NewerFormat:
        raise
    except InputError:
        return None


def find_conflict(path: Path, key: StudyKey) -> Conflict | None:
    """Returns what stands in the way. The same request may go on in a folder, and other studies may join it.

    Args:
        path: The folder to write to.
        key: The study to write.
    """
    held = held_run(path)
    if held is None:
        return _foreign_files(path, key.study)
    studies = held.manifest.studies
    differences = []
    replaced = [key.study]
    if _model_identity(held.manifest.model) != _model_identity(key.model):
        differences.append("model")
        replaced = list(studies)
    if key.study in studies:
        before = _comparable(studies[key.study].request, key.unused)
        now = _comparable(key.request, key.unused)
        differences += [name for name in now if before[name] != now[name]]
    if not differences:
        return None
    return Conflict(f"a run of {' and '.join(replaced)} that differs in {' and '.join(differences)}", replaced)


def check_room(path: Path, key: StudyKey, overwrite: bool) -> None:
    """Refuses, before any work is done, a study that the folder has no room for.

    Args:
        path: The folder to write to.
        key: The study to write.
        overwrite: Whether the user lets it replace another run.
    """
    conflict = find_conflict(path, key)
    if conflict and not overwrite:
        raise InputError(f"{path} holds {conflict.held}. Give --out another folder, or add --overwrite.")
    if held := held_run(path):
        _check_inputs_survive(held, key, [key.study, *(conflict.replaced if conflict else ())])


def is_finished(path: Path, key: StudyKey, versions: dict[str, str]) -> bool:
    """Returns whether the folder holds this very study, finished by the same code and undamaged.

    Args:
        path: The run's folder.
        key: The study.
        versions: The versions of the code that would run it now.
    """
    held = held_run(path)
    if held is None or find_conflict(path, key) or key.study not in held.manifest.studies:
        return False
    if held.manifest.studies[key.study].versions != versions:
        return False
    return all(map(held.is_intact, [RESULTS, *held.data_files(key.study)])) and key.study in held.results()


def _foreign_files(path: Path, study: str) -> Conflict | None:
    if os.path.lexists(path / MANIFEST):
        return Conflict(f"another {MANIFEST}, or a damaged one")
    for name in (RESULTS, REPORT, study):
        if os.path.lexists(path / name):
            return Conflict(f"another {name}")
    return None


def _model_identity(model: ModelRecord) -> tuple[object, ...]:
    """A local model is known by its contents, however its path was spelled."""
    name = model.name if model.hosted else None
    return name, model.revision, model.dtype, model.adapter_digest, model.thinking_budget


def _as_flag(value: object) -> str:
    """An option as --set gives it, so that 3 from Python and "3" from a flag are the same request."""
    if isinstance(value, list):
        return ",".join(map(_as_flag, value))
    return value if isinstance(value, str) else to_json(value)


def _frame_by_content(path: str) -> str:
    """A saved frame is named after its content, and so is the same input wherever its run's folder lies."""
    return input_file(path) if Path(path).match("inputs/frame-*.jsonl") else path


def _comparable(request: RecordedRequest, unused: Sequence[str]) -> Document:
    left_out = set(unused)
    if "base" in unused:
        left_out.add("base_revision")
    whole = with_paths(request.model_dump(mode="json"), _frame_by_content)
    fields = {name: value for name, value in whole.items() if name not in left_out}
    fields["options"] = {name: _as_flag(value) for name, value in fields["options"].items()}
    fields["budget"] = fields.pop("reached") is not None  # a later look takes the place of an earlier one
    return fields


def _check_inputs_survive(held: RunFolder, key: StudyKey, rewritten: Sequence[str]) -> None:
    """A run's own CSV or Parquet file makes a good input, but not for the run that is about to replace it."""
    doomed = {
        os.path.realpath(held.path / name) for name in upgraded(held).files if name.partition("/")[0] in rewritten
    }
    for given in paths_in(key.request.model_dump(mode="json")):
        if os.path.realpath(os.path.expanduser(given)) in doomed:
            raise InputError(
                f"{given} is part of the run in {held.path}, and this run would replace it. "
                "Copy it elsewhere, or give --out another folder."
            )
