"""Writing to a run folder, without replacing what another request left there."""

import io
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager

import polars as pl

from innersay.common.atomic import only_writer, write_atomically
from innersay.common.documents import Document, to_json
from innersay.common.errors import InputError
from innersay.store.run import FORMAT, NewerFormat, Run


def _identity(model: Document) -> list[object]:
    """A local model is known by its contents, however its path was spelled."""
    name = None if model.get("layers") else model.get("name")
    return [name, *(model.get(key) for key in ("revision", "dtype", "adapter_digest", "thinking_budget"))]


def _as_typed(request: Document) -> Document:
    """With its options as --set gives them, so that 3 from Python and "3" from a flag are the same request."""

    def typed(value: object) -> str:
        if isinstance(value, list):
            return ",".join(map(typed, value))
        return value if isinstance(value, str) else to_json(value)

    return request | {"options": {key: typed(value) for key, value in request.get("options", {}).items()}}


class RunWriter(Run):
    def writing(self) -> AbstractContextManager[None]:
        return only_writer(self.path)

    def holds(self, study: str, model: Document, request: Document, versions: Document) -> bool:
        """Whether this very study is finished here."""
        if self._conflict(study, model, request)[0] or not (self.path / "results.json").exists():
            return False
        return study in self.results["studies"] and self.manifest["studies"][study].get("versions") == versions

    def _conflict(self, study: str, model: Document, request: Document) -> tuple[str, list[str]]:
        """What stands in this run's way, and which studies would have to go."""
        model, request = json.loads(to_json([model, request]))
        try:
            studies = (manifest := self.manifest)["studies"]
        except NewerFormat:
            raise
        except InputError:
            ours = (self.path / "manifest.json", self.path / "results.json", self.report, self.path / study)
            return next((f"another {path.name}" for path in ours if os.path.exists(path)), ""), []
        known = {
            "model": _identity(manifest.get("model") or {}),
            **_as_typed(studies.get(study, {}).get("request", request)),
        }
        asked = {"model": _identity(model), **_as_typed(request)}
        differences = [key for key, value in asked.items() if known.get(key) != value]
        if not differences:
            return "", []
        replaced = list(studies) if "model" in differences else [study]
        return f"a run of {' and '.join(replaced)} that differs in {' and '.join(differences)}", replaced

    def check(self, study: str, model: Document, request: Document, overwrite: bool) -> None:
        """Before the work. The same request may go on in a folder, and other studies of the model may join it."""
        if (held := self._conflict(study, model, request)[0]) and not overwrite:
            raise InputError(f"{self.path} holds {held}. Give --out another folder, or add --overwrite.")

    def claim(self, study: str, model: Document, request: Document) -> None:
        """After the work, so that a run which fails takes nothing away."""
        held, replaced = self._conflict(study, model, request)
        try:
            studies = {name: entry for name, entry in self.manifest["studies"].items() if name not in replaced}
            failures = {name: cause for name, cause in self.failures.items() if studies and name != study}
        except InputError:
            studies, failures = {}, {}
        # A manifest may come from anywhere, so its names are matched, never joined to a path.
        for folder in [child for child in self.path.iterdir() if child.name in replaced]:
            shutil.rmtree(folder, ignore_errors=True)
        studies[study] = {
            key: value for key, value in studies.get(study, {"request": request}).items() if key != "versions"
        }
        self.write(
            "manifest.json", to_json({"format": FORMAT, "model": model, "studies": studies, "failures": failures})
        )
        if held:
            self.write_results({})
            self.report.unlink(missing_ok=True)

    def record(self, study: str, facts: Document) -> None:
        manifest = self.manifest
        manifest["studies"][study] |= facts
        self.write("manifest.json", to_json(manifest))

    def record_failures(self, failures: Mapping[str, str]) -> None:
        self.write("manifest.json", to_json(self.manifest | {"failures": failures}))

    def write_results(self, studies: Document) -> None:
        """Adds to the results of the studies that the manifest still lists."""
        try:
            studies = self.results["studies"] | studies
        except InputError:
            studies = dict(studies)
        listed = {name: studies[name] for name in self.manifest["studies"] if name in studies}
        self.write("results.json", to_json({"format": FORMAT, "studies": listed}))

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(self.path / name, content)

    def write_tables(self, folder: str, tables: Mapping[str, pl.DataFrame]) -> None:
        for name, table in tables.items():
            table.write_parquet(buffer := io.BytesIO())
            self.write(f"{folder}/{name}.parquet", buffer.getvalue())
