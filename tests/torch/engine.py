"""The C SDK's tensor API through ctypes, with PyTorch's tensors as the host's arrays."""

import ctypes as c
import os
from typing import NamedTuple

import torch

DTYPES = [
    torch.float32,
    torch.float64,
    torch.float16,
    torch.bfloat16,
    torch.int32,
    torch.int64,
    torch.uint8,
    torch.bool,
]
INTERNAL = 16


def number_of(dtype):
    return DTYPES.index(dtype) + 1


class Refusal(Exception):
    """The SDK has refused a call, or the engine has poisoned its result."""


class Error(c.Structure):
    _fields_ = [("code", c.c_int), ("message", c.c_char * 1020)]


class Array(c.Structure):
    _fields_ = [
        ("dtype", c.c_int),
        ("dims", c.c_size_t),
        ("sizes", c.c_int64 * 8),
        ("data", c.c_void_p),
    ]


class Input(c.Structure):
    _fields_ = [
        ("tensor", c.c_void_p),
        ("dtype", c.c_int),
        ("real", c.c_double),
        ("integer", c.c_int64),
    ]


class Operation(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("file", c.c_char_p),
        ("line", c.c_uint32),
        ("inputs", c.POINTER(Input)),
        ("input_count", c.c_size_t),
        ("tensors", c.c_void_p),
        ("tensor_count", c.c_size_t),
        ("ints", c.POINTER(c.c_int64)),
        ("int_count", c.c_size_t),
        ("floats", c.POINTER(c.c_double)),
        ("float_count", c.c_size_t),
        ("over", c.c_char_p),
        ("data", c.c_void_p),
        ("data_size", c.c_size_t),
        ("out", c.c_void_p * 2),
        ("results", c.POINTER(c.c_void_p)),
        ("result_count", c.c_size_t),
        ("indices", c.c_void_p),
    ]


class Handle(c.c_void_p):
    """An mw_tensor. As a subclass it is not turned into an int."""


lib = c.CDLL(os.environ["MW_BRIDGE"])
lib.mw_scope_create.restype = lib.mw_scope_apply.restype = lib.mw_scope_put.restype = Handle
lib.bridge_describe_row.restype = c.c_char_p


def check(function, *arguments):
    error = Error()
    if function(*arguments, c.byref(error)):
        kind = AssertionError if error.code == INTERNAL else Refusal
        raise kind(error.message.decode())


class Row(NamedTuple):
    name: str
    in_place: bool
    takes_out: bool


def read_table():
    rows = []
    flags = c.c_bool(), c.c_bool()
    while name := lib.bridge_describe_row(c.c_size_t(len(rows)), *map(c.byref, flags)):
        rows.append(Row(name.decode(), *(flag.value for flag in flags)))
    return rows


def as_input(value):
    if value is None or isinstance(value, Handle):
        return Input(tensor=value)
    if isinstance(value, float):
        return Input(dtype=number_of(torch.float64), real=value)
    dtype = torch.bool if isinstance(value, bool) else torch.int64
    return Input(dtype=number_of(dtype), integer=value)


engines = Handle()
check(lib.bridge_open, c.byref(engines))


class Scope:
    def __enter__(self):
        self.scope = lib.mw_scope_create(engines)
        return self

    def __exit__(self, *_):
        lib.mw_scope_destroy(self.scope)

    def set_grad_enabled(self, enabled):
        lib.mw_scope_set_grad_enabled(self.scope, c.c_bool(enabled))

    def put(self, tensor):
        dense = tensor.detach().contiguous()
        array = Array(number_of(dense.dtype), dense.dim(), tuple(dense.shape), dense.data_ptr())
        return lib.mw_scope_put(self.scope, c.byref(array), False, None, 0)

    def apply(self, name, *inputs, ints=(), floats=(), out=(), results=None):
        """Gives the first result's handle, or a list if told how many `results` there are."""
        handles = (Handle * (results or 0))()
        operation = Operation(
            size=c.sizeof(Operation),
            name=name.encode(),
            inputs=(Input * len(inputs))(*map(as_input, inputs)),
            input_count=len(inputs),
            ints=(c.c_int64 * len(ints))(*ints),
            int_count=len(ints),
            floats=(c.c_double * len(floats))(*floats),
            float_count=len(floats),
            out=tuple(out),
            results=None if results is None else c.cast(handles, c.POINTER(c.c_void_p)),
            result_count=len(handles),
        )
        first = lib.mw_scope_apply(self.scope, c.byref(operation))
        check(lib.mw_tensor_describe, first, None)
        return first if results is None else list(handles)

    def leaf(self, tensor):
        return self.apply("requires_grad_", self.put(tensor), ints=[True])

    def grad(self, outputs, grads, inputs, retain=False):
        ints = [len(outputs), retain, 0]
        return self.apply("grad", *outputs, *grads, *inputs, ints=ints, results=len(inputs))

    def fetch(self, handle):
        array = Array()
        check(lib.mw_tensor_describe, handle, c.byref(array))
        tensor = torch.empty(array.sizes[: array.dims], dtype=DTYPES[array.dtype - 1])
        check(lib.bridge_fetch, handle, c.c_void_p(tensor.data_ptr()))
        return tensor
