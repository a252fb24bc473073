"""Finding a model or an adapter, in a folder or on the Hugging Face hub, and knowing a folder by its contents."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from innersay.common.atomic import write_atomically
from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.models.cache import cache_folder, digest

MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".py", ".model", ".txt")
WEIGHT_FILES = (".safetensors", ".bin")
LARGE_FILE = 2**25  # bytes
# Seconds to wait for the hub's first answer. With the weights at hand, it could only tell of a newer commit.
PATIENCE = 20.0
PATIENCE_WITH_WEIGHTS = 3.0
SECONDS_BETWEEN_TRIES = 60

_next_try: dict[str, float] = {}  # for each address that failed, when to ask it again


def fetch(name: str, filename: str, kind: str) -> Path:
    """Returns the local path of one file of a model or an adapter, after downloading it if need be.

    Args:
        name: A folder, a hub name or name@revision.
        filename: The file wanted.
        kind: What to call the thing in an error, such as "model" or "adapter".
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _download(name, filename, kind)
    if not (folder / filename).is_file():
        raise InputError(f"The folder {name} has no {filename}. Name the folder that the {kind} was saved to.")
    return folder / filename


def has_file(name: str, filename: str) -> bool:
    """Returns whether a folder or a hub repository has a file.

    Args:
        name: A folder, a hub name or name@revision.
        filename: The file.
    """
    try:
        fetch(name, filename, "model")
    except InputError:
        return False
    return True


def _download(name: str, filename: str, kind: str) -> Path:
    repository, _, revision = name.partition("@")
    pinned = revision if revision else None
    try:
        offline = _is_offline(repository, pinned, filename)
        return Path(hf_hub_download(repository, filename, revision=pinned, local_files_only=offline))
    except errors.HFValidationError:
        problem = "is neither a folder nor a hub name. Check the path, or write the name as owner/name"
    except errors.GatedRepoError:
        problem = "is gated. Accept its terms on huggingface.co, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"has no revision {revision}. Check the text after the @"
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, OSError) as error:
        if _hub_answered(error):
            problem = (
                f"is no folder, and the hub has no {filename} for it. Check the spelling; "
                "for a private one, run `hf auth login`"
            )
        else:
            problem = "is not downloaded yet, and the hub cannot be reached. Check the network, or name a folder"
    raise InputError(f"The {kind} {name} {problem}.")


def hub_options(repository: str, commit: str) -> dict[str, Any]:
    """Returns the arguments that hold `from_pretrained` to a commit, and to the disk while the hub is down.

    Args:
        repository: The model's hub name.
        commit: The commit that `fetch` found.
    """
    return {"revision": commit, "local_files_only": _is_offline(repository, commit, "config.json")}


def _is_offline(repository: str, revision: str | None, filename: str) -> bool:
    """Whether to do without the hub. The libraries would wait, or retry for half a minute, on each file."""
    url = hf_hub_url(repository, filename)
    downloaded = try_to_load_from_cache(repository, filename, revision=revision)
    if not isinstance(downloaded, str):
        return not _is_serving(url, PATIENCE)
    address = hf_hub_url(repository, "")
    if time.monotonic() < _next_try.get(address, 0):
        return True
    has_weights = any(path.suffix in WEIGHT_FILES for path in Path(downloaded).parent.iterdir())
    if _is_serving(url, PATIENCE_WITH_WEIGHTS if has_weights else PATIENCE):
        return False
    _next_try[address] = time.monotonic() + SECONDS_BETWEEN_TRIES
    return True


def _is_serving(url: str, seconds: float) -> bool:
    """Tries once. A refusal, as of a gated or misspelt name, is an answer too."""
    try:
        get_hf_file_metadata(url, timeout=seconds)
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        return status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS
    except Exception:  # the type depends on which HTTP library this release of huggingface_hub uses
        return False
    return True


def _hub_answered(error: Exception) -> bool:
    return isinstance(error, errors.HfHubHTTPError) or isinstance(error.__cause__, errors.HfHubHTTPError)


def folder_digest(folder: Path) -> str:
    """Returns a digest of a model's files, so that a copy is the same model and any edit makes another.

    Args:
        folder: The model's folder.
    """
    paths = sorted(path for path in folder.iterdir() if _belongs_to_model(path))
    try:
        return digest([(path.name, file_digest(path)) for path in paths if path.is_file()])[:16]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error


def _belongs_to_model(path: Path) -> bool:
    return path.suffix in MODEL_FILES and not path.name.startswith("optimizer")


def file_digest(path: Path) -> str:
    """Returns the SHA-256 of a file. A large one is read once, and known from then on by its place, size and times.

    Args:
        path: The file.
    """
    status = path.stat()
    if status.st_size < LARGE_FILE:
        return _sha256(path)
    identity = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / identity
    with suppress(OSError):
        return note.read_text()
    say(f"Fingerprinting {path} (once)")
    found = _sha256(path)
    with suppress(InputError):
        write_atomically(note, found)
    return found


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def unchanged(what: str, expected: str, present: Callable[[], str]) -> Iterator[None]:
    """Raises an InputError unless some files have the same digest before and after they are read inside.

    Results are cached under the digest that the files had when they were opened, which may be long before.

    Args:
        what: What to call the files in the error, such as "model my-folder".
        expected: The digest that they had.
        present: Computes the digest that they have now.
    """

    def check() -> None:
        with suppress(FileNotFoundError):
            if present() == expected:
                return
        raise InputError(f"The files of the {what} have changed since it was opened. Load it again.")

    check()
    try:
        yield
    except Exception:
        check()  # files that are half written fail in many ways, and this is the cause to name
        raise
    check()
