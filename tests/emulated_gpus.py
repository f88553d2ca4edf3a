"""Two CUDA devices, emulated on the CPU, so that a tensor on the wrong device is found without a GPU.

A tensor stays a plain CPU tensor. Its storage carries the name of a device, and every call of torch is held to CUDA's
rules on mixing devices. CUDA's kernels, its memory and its random numbers are not emulated.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

CPU = torch.device("cpu")
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"}
_TAKE_NO_SCALARS = {"cat", "stack", "equal"}


@contextmanager
def emulated_gpus():
    """While the block runs, cuda:0 and cuda:1 exist, with 24 GB each."""
    load = torch.load

    def load_onto(file, map_location=CPU, **options):
        return tree_map_only(torch.Tensor, lambda each: each.to(map_location), load(file, CPU, **options))

    driver = {
        "is_bf16_supported": lambda *_, **__: True,
        "mem_get_info": lambda device: (24 * 10**9, 24 * 10**9),
        "memory_reserved": lambda device: 0,
        "get_rng_state": lambda device: None,
        "set_rng_state": lambda state, device: None,
    }
    with mock.patch.multiple(torch.cuda, **driver), mock.patch.object(torch, "load", load_onto), _Rules():
        yield


class _Rules(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name == "__get__":
            return _attribute(function, args[0])
        if name in ("to", "type_as", "cpu", "cuda"):
            return _moved(name, *args, **kwargs)
        if name == "__deepcopy__":
            return _moved("to", args[0].detach(), _device_of(args[0]), copy=True)
        if name in _MAY_MIX:
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            device = _named(kwargs["device"])
            result = function(*args, **kwargs | {"device": CPU if device.type == "cuda" else device})
            result = result.clone() if args and result is args[0] and _device_of(result) != device else result
        else:
            device = _common_device(name, list(_tensors_in([args, *kwargs.values()])))
            result = function(*args, **kwargs)
        if device.type == "cuda":
            if name in ("numpy", "__array__") or kwargs.get("generator") is not None:
                raise TypeError(f"{name} needs a tensor on the CPU, and this one is on {device}")
            for tensor in _tensors_in([result]):
                _put(tensor, device)
        return result


def _common_device(name, tensors):
    """Beside the tensors of one GPU, a call may take CPU scalars, and CPU indices in square brackets."""
    devices = list(map(_device_of, tensors))
    gpu = next((device for device in devices if device.type == "cuda"), None)
    if gpu is None:
        return CPU
    is_indexed = name in ("__getitem__", "__setitem__")
    is_in_place = (name.endswith("_") and not name.endswith("__")) or name.startswith("__i")
    for at, (tensor, device) in enumerate(zip(tensors, devices, strict=True)):
        is_scalar = not tensor.ndim and name not in _TAKE_NO_SCALARS and (at or not is_in_place)
        is_index = is_indexed and at and not tensor.is_floating_point()
        if device != gpu and not (device == CPU and (is_scalar or is_index)):
            raise RuntimeError(f"{name} expected all tensors to be on the same device, but found {gpu} and {device}")
    return gpu


def _attribute(getter, tensor):
    name, device = getattr(getter.__self__, "__name__", ""), _device_of(tensor)
    if device.type != "cuda":
        return getter(tensor)
    if name in (own := {"device": device, "is_cuda": True, "is_cpu": False}):
        return own[name]
    value = getter(tensor)
    return _put(value, device) if name == "grad" and value is not None else value


def _moved(name, tensor, *args, copy=False, **kwargs):
    if name in ("cpu", "cuda"):
        device, dtype = name, None
    elif args and torch.is_tensor(args[0]):
        device, dtype = _device_of(args[0]), args[0].dtype
    else:
        args = (_named(args[0]), *args[1:]) if args and type(args[0]) is int else args
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    device = _device_of(tensor) if device is None else _named(device)
    real = CPU if device.type == "cuda" else device
    result = tensor.to(real, dtype or tensor.dtype, copy=copy or device != _device_of(tensor))
    return _put(result, device) if device.type == "cuda" else result


def _named(name):
    device = torch.device("cuda", name) if type(name) is int else torch.device(name)
    if device.type == "cuda" and device.index not in (None, 0, 1):
        raise RuntimeError("invalid device ordinal")
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


def _device_of(tensor):
    return vars(tensor.untyped_storage()).get("emulated_device") or tensor.device


def _put(tensor, device):
    tensor.untyped_storage().emulated_device = device
    return tensor


def _tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(value)
