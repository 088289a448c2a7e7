"""Choosing devices, and putting arrays on them."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from alma_models.errors import AlmaError, require_choice

SHARD = "shard"
_IF_ABSENT = {
    "cpu": "It was started without one, by JAX_PLATFORMS or numpyro.set_platform. Use "
    "device='gpu', or add cpu to JAX_PLATFORMS.",
    "gpu": "For an NVIDIA GPU, look at the driver's version in nvidia-smi: from 580 install this "
    "package's `cuda` extra, and from 525 its `cuda12` extra. Otherwise use device='cpu'.",
}

Devices = tuple[jax.Device, ...]
DeviceChoice: TypeAlias = Literal["cpu", "gpu"] | jax.Device | Sequence[jax.Device] | None


def host_device() -> jax.Device:
    """Where work goes that names no device: the CPU, unless JAX was started without one."""
    return first_device("cpu") or jax.local_devices()[0]


@functools.cache
def first_device(platform: str) -> jax.Device | None:
    try:
        return jax.local_devices(backend=platform)[0]
    except RuntimeError:
        return None


def find_devices(device: DeviceChoice) -> Devices:
    """The first CPU or GPU, the JAX devices that the user gave, or for None the host's."""
    if device is None:
        return (host_device(),)
    if not isinstance(device, str):
        devices = tuple(device) if isinstance(device, Sequence) else (device,)
        if not devices or not all(isinstance(entry, jax.Device) for entry in devices):
            raise AlmaError("device must be 'cpu', 'gpu', or a list such as jax.devices().")
        return devices
    require_choice("device", device, _IF_ABSENT)
    if (found := first_device(device)) is None:
        raise AlmaError(f"JAX finds no {device.upper()}. {_IF_ABSENT[device]}")
    return (found,)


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
