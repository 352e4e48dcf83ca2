"""Splits a model into JSON, arrays and TorchScript, and joins them again with the arrays memory-mapped."""

import io
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from hir.catalogue import Catalogue
from hir.model import Model

_ARRAYS = "weights.safetensors"
_CHUNK = 1 << 20  # numbers checked at a time, so that a big table needs no big temporary
_INDEXED_FROM = 10_000  # ids; a smaller table is scanned as fast without an index
_MODEL = TypeAdapter(Model)


def pack(model: Model, folder: Path) -> dict[str, Any]:
    """Write the model's arrays and chains into `folder`. Returns the rest, with references to them."""
    arrays: dict[str, Any] = {}
    chains: list[str] = []

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.ascontiguousarray(_finite(value, path))
            return {"$array": path}
        if isinstance(value, torch.nn.Module):
            outline({name: weight.cpu().numpy() for name, weight in value.state_dict().items()}, path)
            chains.append(f"chain{len(chains) or ''}.pt")
            (folder / chains[-1]).write_bytes(script_bytes(value))
            return {"$chain": chains[-1]}
        if is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, dict):
            return {key: outline(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [outline(item, f"{path}.{i}") for i, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    tables = zip(model.names, model.weights.vectors, strict=True)
    catalogues = {name: Catalogue.build(table) for name, table in tables if len(table) >= _INDEXED_FROM}
    result: dict[str, Any] = outline(replace(model, catalogues=catalogues), "model")
    try:
        save_file(arrays, folder / _ARRAYS)
    except SafetensorError as error:
        raise OSError(str(error)) from error
    return result


def unpack(outline: dict[str, Any], folder: Path) -> Model:
    """The inverse of `pack`."""

    def fill(value: Any) -> Any:
        match value:
            case {"$array": str(name)}:
                return _finite(arrays.get_tensor(name).numpy(), name)
            case {"$chain": str(name)}:
                return torch.jit.load(folder / name, map_location="cpu")
            case dict():
                return {key: fill(item) for key, item in value.items()}
            case list():
                return [fill(item) for item in value]
        return value

    with safe_open(folder / _ARRAYS, "pt") as arrays:  # unlike numpy's, torch's tensors are views of the map
        return _MODEL.validate_python(fill(outline))


def script_bytes(module: torch.nn.Module) -> bytes:
    """A module as a TorchScript file, with no gradients."""
    scripted, buffer = torch.jit.script(module), io.BytesIO()
    for weight in scripted.parameters():
        weight.requires_grad = False
    torch.jit.save(scripted, buffer)
    return buffer.getvalue()


def _finite(array: np.ndarray, name: str) -> np.ndarray:
    flat = array.reshape(-1)
    if array.dtype == np.float32 and not all(
        np.isfinite(flat[at : at + _CHUNK]).all() for at in range(0, len(flat), _CHUNK)
    ):
        raise ValueError(f"{name} holds a number that is not finite")
    return array
