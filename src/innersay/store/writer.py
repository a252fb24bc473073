"""Writing to a run folder. Only a file that we wrote, and that is still as we wrote it, is ever replaced or removed."""

import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl

from innersay.common import progress
from innersay.common.atomic import unwritable, write_atomically
from innersay.common.documents import Document, to_json
from innersay.store.conflicts import StudyKey, find_conflict, held_run
from innersay.store.folder import RunFolder, checksum_of
from innersay.store.manifest import FORMAT, MANIFEST, REPORT, RESULTS, Manifest, StudyEntry
from innersay.store.migrations import upgraded
from innersay.store.results import read_results, results_document


class RunWriter(RunFolder):
    """A run folder that is being written. The caller holds its lock, changes `manifest`, and calls `save`."""

    @staticmethod
    def resume(path: Path) -> "RunWriter":
        """Returns a writer for the run that a folder holds.

        Args:
            path: The folder.
        """
        writer = RunWriter(path, upgraded(RunFolder.open(path)))
        writer._settle_pending()
        return writer

    @staticmethod
    def begin(path: Path, key: StudyKey) -> "RunWriter":
        """Returns a writer with an entry for the study, after removing any run that conflicts with it.

        It is called after the model's work, so that a run which fails takes nothing away.

        Args:
            path: The folder, which `check_room` has accepted.
            key: The study to write.
        """
        conflict = find_conflict(path, key)
        if held_run(path):
            writer = RunWriter.resume(path)
        else:
            writer = RunWriter(path, Manifest(format=FORMAT, model=key.model, studies={}, files={}))
            writer._set_aside(MANIFEST)
        if conflict:
            writer._remove_studies(conflict.replaced)
        manifest = writer.manifest
        manifest.model = key.model
        manifest.failures.pop(key.study, None)
        manifest.waiting = [name for name in manifest.waiting if name != key.study]
        entry = manifest.studies.setdefault(key.study, StudyEntry(request=key.request))
        entry.request = key.request
        entry.versions = None
        writer.save()
        return writer

    def save(self) -> None:
        """Writes the manifest as it now is."""
        write_atomically(self.path / MANIFEST, to_json(self.manifest.model_dump(mode="json")))

    def write(self, name: str, content: bytes | str) -> None:
        """Writes a file whole. Anything in its place that is not ours is kept under another name.

        Args:
            name: The file's path inside the folder.
            content: What it is to hold.
        """
        data = content.encode(errors="replace") if isinstance(content, str) else content
        checksum = hashlib.sha256(data).hexdigest()
        present = checksum_of(self.path / name)
        if present == checksum and self.manifest.files.get(name) == checksum:
            return
        if present != checksum and not self._wrote(name, present):
            self._set_aside(name)
        # Announced first, so that the file is known as ours wherever the process is killed.
        self.manifest.pending = {name: checksum}
        self.save()
        write_atomically(self.path / name, data)
        self.manifest.files[name] = checksum
        self.manifest.pending = {}

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        """Writes a table as Parquet.

        Args:
            name: The file's path inside the folder.
            table: The table.
        """
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        self.write(name, buffer.getvalue())

    def write_results(self, studies: Document) -> None:
        """Adds to results.json, and keeps its entries for the other studies that the manifest lists.

        Args:
            studies: The new entries, by study.
        """
        merged = self._kept_results(studies) | studies
        listed = {name: merged[name] for name in self.manifest.studies if name in merged}
        self.write(RESULTS, to_json(results_document(listed)))

    def _kept_results(self, replacing: Document) -> Document:
        if self.is_intact(RESULTS):
            return read_results(self.path)["studies"]
        analysed = [name for name, entry in self.manifest.studies.items() if entry.analysis_code]
        if lost := [name for name in analysed if name not in replacing]:
            progress.say(
                f"Warning: {self.path / RESULTS} is missing or was changed. The results of {', '.join(lost)} "
                "return to it when they are analysed again, as `innersay report` does."
            )
        return {}

    def _settle_pending(self) -> None:
        for name, checksum in self.manifest.pending.items():
            if checksum_of(self.path / name) == checksum:
                self.manifest.files[name] = checksum
        self.manifest.pending = {}

    def _remove_studies(self, studies: Sequence[str]) -> None:
        if not studies:
            return
        for study in studies:
            self.manifest.studies.pop(study, None)
        if not self.manifest.studies:
            self.manifest.failures = {}
            self.manifest.waiting = []
        self.write_results({})
        for name in list(self.manifest.files):
            if name == REPORT or name.partition("/")[0] in studies:
                self._remove(name)

    def _remove(self, name: str) -> None:
        path = self.path / name
        # A link may lead to another run's files, which have the same checksums and are not this folder's to remove.
        is_inside = path.resolve().is_relative_to(self.path.resolve())
        if is_inside and self.is_intact(name):
            path.unlink()
        del self.manifest.files[name]
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it goes only if nothing else is left in it
                (self.path / parent).rmdir()

    def _set_aside(self, name: str) -> None:
        path = self.path / name
        if not os.path.lexists(path):
            return
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        aside = next(one for one in names if not os.path.lexists(one))
        try:
            path.rename(aside)
        except OSError as error:
            raise unwritable(path.parent, error) from error
        progress.say(f"Warning: {path} is not as innersay wrote it, so it is kept as {aside.name}.")
