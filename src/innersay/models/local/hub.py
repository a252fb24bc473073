"""Finding a model or an adapter, in a folder or on the Hugging Face hub."""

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


def _reachable(url: str) -> bool:
    """One try. A download would retry for half a minute before it gave up."""
    try:
        get_hf_file_metadata(url, timeout=20)
    except errors.HfHubHTTPError:
        return True
    except Exception:  # the type depends on which HTTP library this release of huggingface_hub uses
        return False
    return True


def fetch(name: str, filename: str, kind: str) -> Path:
    """The local path of one file of `name`, which is a folder, a hub name or name@revision."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / filename).is_file():
            raise InputError(f"The folder {name} has no {filename}. Name the folder that the {kind} was saved to.")
        return folder / filename
    repo, _, revision = name.partition("@")
    try:
        offline = not _reachable(hf_hub_url(repo, filename))
        return Path(hf_hub_download(repo, filename, revision=revision or None, local_files_only=offline))
    except errors.HFValidationError:
        problem = "is neither a folder nor a hub name. Check the path, or write the name as owner/name"
    except errors.GatedRepoError:
        problem = "is gated. Accept its terms on huggingface.co, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"has no revision {revision}. Check the text after the @"
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, OSError) as error:
        if isinstance(error, errors.HfHubHTTPError) or isinstance(error.__cause__, errors.HfHubHTTPError):
            problem = (
                f"is no folder, and the hub has no {filename} for it. Check the spelling; "
                "for a private one, run `hf auth login`"
            )
        else:
            problem = "is not downloaded yet, and the hub cannot be reached. Check the network, or name a folder"
    raise InputError(f"The {kind} {name} {problem}.")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remembered_digest(path: Path) -> str:
    """A large file is read once, and known from then on by its place, size and times."""
    about = path.stat()
    if about.st_size < LARGE_FILE:
        return file_digest(path)
    note = cache_folder() / "digests" / digest(str(path.resolve()), about.st_size, about.st_mtime_ns, about.st_ctime_ns)
    with suppress(OSError):
        return note.read_text()
    say(f"Fingerprinting {path} (once)")
    found = file_digest(path)
    with suppress(InputError):
        write_atomically(note, found)
    return found


def folder_digest(folder: Path) -> str:
    """Of the contents, so that a copy is the same model and any edit makes another."""
    files = sorted(p for p in folder.iterdir() if p.suffix in MODEL_FILES and not p.name.startswith("optimizer"))
    try:
        return digest([(path.name, _remembered_digest(path)) for path in files if path.is_file()])[:16]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error
