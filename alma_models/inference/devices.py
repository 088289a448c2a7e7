"""Choosing devices, and putting arrays on them."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from alma_models.errors import AlmaError, require_choice

SHARD = "shard"

Devices = tuple[Any, ...]
DeviceChoice = str | Any | Sequence[Any]


def find_devices(device: DeviceChoice) -> Devices:
    """The first CPU or GPU, or the JAX devices that the user gave."""
    if not isinstance(device, str):
        devices = tuple(device) if isinstance(device, Sequence) else (device,)
        if not devices or not all(isinstance(entry, jax.Device) for entry in devices):
            raise AlmaError("device must be 'cpu', 'gpu', or a list such as jax.devices().")
        return devices
    require_choice("device", device, ("cpu", "gpu"))
    try:
        return (jax.local_devices(backend=device)[0],)
    except RuntimeError as error:
        raise AlmaError(
            f"JAX finds no {device.upper()}. For an NVIDIA GPU, install this package's `cuda` "
            "extra and check that nvidia-smi sees the card; otherwise use device='cpu'."
        ) from error


def mesh_of(devices: Devices) -> Mesh | None:
    """The mesh over which items are sharded, if there is more than one device."""
    return Mesh(np.array(devices), (SHARD,)) if len(devices) > 1 else None


def place(tree: Any, devices: Devices, *, sharded: bool = False) -> Any:
    """Copy arrays to every device, or deal their first axis out among them."""
    mesh = mesh_of(devices)
    if mesh is None:
        return jax.device_put(tree, devices[0])
    sharding = NamedSharding(mesh, PartitionSpec(SHARD) if sharded else PartitionSpec())

    def share(leaf: Any) -> jax.Array:
        array = np.asarray(leaf)
        array = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
        return jax.make_array_from_callback(array.shape, sharding, lambda part: array[part])

    return jax.tree.map(share, tree)
