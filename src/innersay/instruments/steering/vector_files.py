"""Steering vectors in the files that other tools use: llama.cpp's control-vector GGUF, and safetensors.

llama.cpp, repeng and innersay all add the tensor `direction.N` to the output of block N, counted from 0. llama.cpp has
no place for block 0. In transformers' `hidden_states`, that output is entry N + 1.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from innersay.common.atomic import write_atomically
from innersay.common.errors import InputError
from innersay.models.types import Steering

FORMAT = 1
FORMAT_KEY = "innersay.format"
GGUF = ".gguf"
SAFETENSORS = ".safetensors"
ARCHITECTURE = "controlvector"
# A tensor's name that ends in its layer, such as direction.12, layers.12 or 12.
_NUMBERED = re.compile(r"(?:[a-z_.]*[._])?(\d{1,4})")


@dataclass(frozen=True, eq=False)
class ControlVector:
    """What to add to the outputs of some blocks.

    Attributes:
        by_layer: A vector for each block. Its length is the strength at a dose of 1.
    """

    by_layer: Mapping[int, np.ndarray]

    def steering(self, dose: float = 1.0) -> Steering:
        """Returns the intervention, which acts on every token as it does in llama.cpp and repeng.

        Args:
            dose: The multiple of the vector to add. Those tools call it the scale and the coefficient.
        """
        return Steering(np.stack(list(self.by_layer.values())), list(self.by_layer), dose, on="both")

    def at(self, layers: Sequence[int]) -> "ControlVector":
        """Returns the part for some of its layers.

        Args:
            layers: The layers to keep.
        """
        if absent := [layer for layer in layers if layer not in self.by_layer]:
            held = ", ".join(map(str, self.by_layer))
            raise InputError(f"The vector has nothing for layer {absent[0]}. Give --layer one of: {held}.")
        return replace(self, by_layer={layer: self.by_layer[layer] for layer in sorted(layers)})


def check_suffix(path: Path) -> None:
    """Refuses a file whose name does not say which of the two formats it has.

    Args:
        path: The file.
    """
    if path.suffix.lower() not in (GGUF, SAFETENSORS):
        raise InputError(f"{path} is neither a {GGUF} nor a {SAFETENSORS} file. Give a name that ends in one of those.")


def write_vector(vector: ControlVector, path: Path, model_type: str, about: Mapping[str, object]) -> None:
    """Writes a vector in the format that the file's name calls for.

    Args:
        vector: The vector.
        path: The file.
        model_type: transformers' name for the architecture, which repeng keeps with a vector.
        about: Facts about its origin, for the metadata.
    """
    tensors = {f"direction.{layer}": one.astype(np.float32) for layer, one in vector.by_layer.items()}
    metadata = {FORMAT_KEY: str(FORMAT)} | {f"innersay.{name}": str(value) for name, value in about.items()}
    if path.suffix.lower() == SAFETENSORS:
        write_atomically(path, save(tensors, metadata))
    elif 0 in vector.by_layer:
        raise InputError(f"llama.cpp cannot steer layer 0, where this direction is. Export it as {SAFETENSORS}.")
    else:
        write_atomically(path, _as_gguf(tensors, model_type, metadata))


def _as_gguf(tensors: Mapping[str, np.ndarray], model_type: str, metadata: Mapping[str, str]) -> bytes:
    import gguf

    with TemporaryDirectory() as folder:  # its writer takes only a path
        file = Path(folder, "vector.gguf")
        writer = gguf.GGUFWriter(file, ARCHITECTURE)
        writer.add_string(f"{ARCHITECTURE}.model_hint", model_type)
        writer.add_uint32(f"{ARCHITECTURE}.layer_count", len(tensors))
        for name, text in metadata.items():
            writer.add_string(name, text)
        for name, tensor in tensors.items():
            writer.add_tensor(name, tensor)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return file.read_bytes()


def read_vector(file: str | Path, layers: int | Sequence[int] = ()) -> ControlVector:
    """Returns the steering vector in a GGUF or safetensors file.

    Args:
        file: Its tensors are named by their layers, as in `direction.12`. A lone tensor may have any name, and then
            holds one vector, or a row for each layer from 0.
        layers: The layers to steer. The default is all that the file has. A lone vector is added at each of them.

    Example:
        >>> steering = innersay.read_vector("happy.gguf").steering(dose=1.5)
        >>> model.under(innersay.Condition(steering=steering)).generate(chats)
    """
    if not isinstance(file, str | Path):
        raise InputError(f"Expected a vector's file and got a {type(file).__name__}. For an array, use `Steering`.")
    path = Path(file).expanduser()
    check_suffix(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        tensors, version = _read_gguf(path) if path.suffix.lower() == GGUF else _read_safetensors(path)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, NotImplementedError, SafetensorError) as error:
        raise InputError(f"{path} is damaged, or is no {path.suffix} file ({error}). Save it again.") from error
    if version > FORMAT:
        raise InputError(f"{path} is a vector of format {version}. Upgrade innersay to read it.")

    wanted = _checked_layers(layers)
    by_layer = _by_layer(path, tensors, wanted)
    is_one_width = len({one.shape for one in by_layer.values()}) == 1
    if not is_one_width or not all(one.ndim == 1 and np.isfinite(one).all() for one in by_layer.values()):
        raise InputError(f"{path} does not hold one vector of finite numbers for each layer. Name a steering vector.")
    vector = ControlVector(dict(sorted(by_layer.items())))
    return vector.at(wanted) if wanted else vector


def _checked_layers(layers: int | Sequence[int]) -> list[int]:
    numbers = np.ravel(layers)
    if len(numbers) and numbers.dtype.kind not in "iu":
        raise InputError(f"A layer is a whole number, counted from 0, and not {layers!r}. Correct it.")
    return numbers.tolist()


def _read_gguf(path: Path) -> tuple[dict[str, np.ndarray], int]:
    import gguf

    reader = gguf.GGUFReader(path)
    fields = {name: field.contents() for name, field in reader.fields.items()}
    if fields.get("general.architecture") != ARCHITECTURE:
        raise InputError(f"{path} is a GGUF file, but no control vector. Name one, such as repeng writes.")
    tensors = {one.name: np.array(gguf.dequantize(one.data, one.tensor_type), np.float32) for one in reader.tensors}
    return tensors, int(fields.get(FORMAT_KEY, FORMAT))


def _read_safetensors(path: Path) -> tuple[dict[str, np.ndarray], int]:
    with safe_open(path, "pt") as file:  # numpy has no bfloat16
        names = file.keys()
        tensors = {name: file.get_tensor(name).float().numpy() for name in names}
        return tensors, int((file.metadata() or {}).get(FORMAT_KEY, FORMAT))


def _by_layer(path: Path, tensors: Mapping[str, np.ndarray], layers: Sequence[int]) -> dict[int, np.ndarray]:
    numbered = {int(match[1]): one.squeeze() for name, one in tensors.items() if (match := _NUMBERED.fullmatch(name))}
    if len(numbered) == len(tensors):
        return numbered
    if len(tensors) > 1:
        raise InputError(f"{path} has tensors such as {min(tensors)!r}. Name each by its own layer, as direction.12.")
    (lone,) = (one.squeeze() for one in tensors.values())
    if lone.ndim > 1:
        return dict(enumerate(lone))
    if not layers:
        raise InputError(f"{path} does not say which layer its vector is for. Name it with --layer, counted from 0.")
    return dict.fromkeys(layers, lone)
