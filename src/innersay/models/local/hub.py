"""Finding a model or an adapter, in a folder or on the Hugging Face hub, and knowing a folder by its contents."""

import hashlib
from contextlib import suppress
from pathlib import Path

from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

from innersay.common.atomic import write_atomically
from innersay.common.errors import InputError
from innersay.common.progress import say
from innersay.models.cache import cache_folder, digest

MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja", ".py", ".model", ".txt")
LARGE_FILE = 2**25  # bytes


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


def _download(name: str, filename: str, kind: str) -> Path:
    repository, _, revision = name.partition("@")
    pinned = revision if revision else None
    try:
        offline = not _reachable(hf_hub_url(repository, filename))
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


def _reachable(url: str) -> bool:
    """Tries once. A download would retry for half a minute before it gave up."""
    try:
        get_hf_file_metadata(url, timeout=20)
    except errors.HfHubHTTPError:
        return True
    except Exception:  # the type depends on which HTTP library this release of huggingface_hub uses
        return False
    return True


def _hub_answered(error: Exception) -> bool:
    return isinstance(error, errors.HfHubHTTPError) or isinstance(error.__cause__, errors.HfHubHTTPError)


def file_digest(path: Path) -> str:
    """Returns the SHA-256 of a file's contents.

    Args:
        path: The file.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path) -> str:
    """Returns a digest of a model's files, so that a copy is the same model and any edit makes another.

    Args:
        folder: The model's folder.
    """
    paths = sorted(path for path in folder.iterdir() if _belongs_to_model(path))
    try:
        return digest([(path.name, _remembered_digest(path)) for path in paths if path.is_file()])[:16]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error


def _belongs_to_model(path: Path) -> bool:
    return path.suffix in MODEL_FILES and not path.name.startswith("optimizer")


def _remembered_digest(path: Path) -> str:
    """A large file is read once, and known from then on by its place, size and times."""
    status = path.stat()
    if status.st_size < LARGE_FILE:
        return file_digest(path)
    identity = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache_folder() / "digests" / identity
    with suppress(OSError):
        return note.read_text()
    say(f"Fingerprinting {path} (once)")
    found = file_digest(path)
    with suppress(InputError):
        write_atomically(note, found)
    return found
