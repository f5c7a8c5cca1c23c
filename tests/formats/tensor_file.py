"""milkweed/tensor_file.h through ctypes, as libmilkweed exports it.

The library is that of the build folder in MW_BUILD_DIR, or of build/.
"""

import ctypes
import os
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np

BUILD = Path(os.environ.get("MW_BUILD_DIR") or Path(__file__).resolve().parents[2] / "build")
lib = ctypes.CDLL(str(BUILD / "lib" / "libmilkweed.so"))
lib.mw_tensor_file_count.restype = lib.mw_value_count.restype = c_size_t
lib.mw_tensor_file_get_name.restype = lib.mw_value_get_key.restype = c_char_p
lib.mw_tensor_file_get_metadata.restype = lib.mw_value_get_item.restype = c_void_p
lib.mw_tensor_writer_get_draft.restype = lib.mw_status_name.restype = c_char_p

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# In the order of mw_dtype, which starts at 1.
DTYPES = [np.dtype(name) for name in ("f4", "f8", "f2", BFLOAT16, "i4", "i8", "u1", "?")]
DIMS_MAX = 8
Sizes = c_int64 * DIMS_MAX


class Error(ctypes.Structure):
    _fields_ = (("code", c_int), ("message", ctypes.c_char * 1020))


class Array(ctypes.Structure):
    _fields_ = (("dtype", c_int), ("dims", c_size_t), ("sizes", Sizes), ("data", c_void_p))


class NamedArray(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("array", Array))


class Failure(Exception):
    """Its text is the status's name and then the message."""


def call(function, *arguments, then=()):
    """Calls a function whose mw_error comes after `arguments` and before `then`."""
    err = Error()
    if function(*arguments, byref(err), *then):
        raise Failure(f"{lib.mw_status_name(err.code).decode()}: {err.message.decode()}")


@contextmanager
def owned(destroy):
    handle = c_void_p()
    try:
        yield handle
    finally:
        destroy(handle)


def address(array):
    assert array.flags.c_contiguous
    return c_void_p(array.ctypes.data)


def block_arguments(block):
    return Sizes(*(s.start for s in block)), Sizes(*(s.stop - s.start for s in block))


class Reader:
    def __init__(self, handle):
        self.handle = handle

    def names(self):
        count = lib.mw_tensor_file_count(self.handle)
        return [
            lib.mw_tensor_file_get_name(self.handle, c_size_t(i)).decode() for i in range(count)
        ]

    def metadata(self):
        items = c_void_p(lib.mw_tensor_file_get_metadata(self.handle))
        found = {}
        for i in map(c_size_t, range(lib.mw_value_count(items))):
            text, size = c_void_p(), c_size_t()
            item = c_void_p(lib.mw_value_get_item(items, i))
            call(lib.mw_value_read, item, then=(b"S", byref(text), byref(size)))
            key = lib.mw_value_get_key(items, i).decode()
            found[key] = ctypes.string_at(text, size.value).decode()
        return found

    def find(self, name):
        """Gives the tensor's index, dtype and shape."""
        index, array = c_size_t(), Array()
        call(lib.mw_tensor_file_find, self.handle, name.encode(), byref(index))
        call(lib.mw_tensor_file_describe, self.handle, index, byref(array))
        return index, DTYPES[array.dtype - 1], tuple(array.sizes[: array.dims])

    def read(self, name, first, count):
        index, dtype, _ = self.find(name)
        out = np.empty(count, dtype)
        part = c_int64(first), c_int64(count)
        call(lib.mw_tensor_file_read, self.handle, index, *part, address(out))
        return out

    def read_block(self, name, block):
        index, dtype, _ = self.find(name)
        out = np.empty([s.stop - s.start for s in block], dtype)
        part = block_arguments(block)
        call(lib.mw_tensor_file_read_block, self.handle, index, *part, address(out))
        return out

    def read_value(self, name):
        index, dtype, shape = self.find(name)
        out, array = np.empty(shape, dtype), Array()
        with owned(lib.mw_value_destroy) as value:
            call(lib.mw_tensor_file_read_value, self.handle, index, byref(value))
            call(lib.mw_value_read, value, then=(b"T", byref(array)))
            ctypes.memmove(address(out), array.data, out.nbytes)
        return out


@contextmanager
def reading(path):
    with owned(lib.mw_tensor_file_destroy) as handle:
        call(lib.mw_tensor_file_open, os.fsencode(path), byref(handle))
        yield Reader(handle)


@contextmanager
def declaring(tensors, metadata):
    """Gives the tensors, count and metadata that saving and creating a writer take."""
    named = (NamedArray * len(tensors))()
    for slot, (name, array) in zip(named, tensors.items()):
        slot.name = name.encode()
        dtype = DTYPES.index(array.dtype) + 1
        slot.array = Array(dtype, array.ndim, Sizes(*array.shape), address(array))
    keys = (c_char_p * len(metadata))(*(key.encode() for key in metadata))
    items = (c_void_p * len(metadata))()
    for i, text in enumerate(map(str.encode, metadata.values())):
        item = c_void_p()
        call(lib.mw_value_create, byref(item), then=(b"S", text, c_size_t(len(text))))
        items[i] = item
    with owned(lib.mw_value_destroy) as value:
        call(lib.mw_value_create_map, byref(value), keys, items, c_size_t(len(metadata)))
        for item in items:
            lib.mw_value_destroy(c_void_p(item))
        yield named, c_size_t(len(tensors)), value


def save(path, tensors, metadata):
    with declaring(tensors, metadata) as declared:
        call(lib.mw_tensor_file_save, os.fsencode(path), *declared)


class Writer:
    def __init__(self, handle):
        self.handle = handle

    def write(self, index, first, elements):
        part = c_int64(first), c_int64(elements.size)
        call(lib.mw_tensor_writer_write, self.handle, c_size_t(index), *part, address(elements))

    def write_block(self, index, block, elements):
        where = c_size_t(index), *block_arguments(block)
        call(lib.mw_tensor_writer_write_block, self.handle, *where, address(elements))

    @contextmanager
    def guest(self):
        """Another writer of the same draft, whose receipt this one accepts at the end."""
        draft = lib.mw_tensor_writer_get_draft(self.handle)
        with owned(lib.mw_tensor_writer_destroy) as guest, owned(lib.mw_value_destroy) as receipt:
            call(lib.mw_tensor_writer_join, draft, byref(guest))
            yield Writer(guest)
            call(lib.mw_tensor_writer_create_receipt, guest, byref(receipt))
            call(lib.mw_tensor_writer_accept_receipt, self.handle, receipt)


@contextmanager
def writing(path, tensors, metadata):
    with declaring(tensors, metadata) as declared, owned(lib.mw_tensor_writer_destroy) as handle:
        call(lib.mw_tensor_writer_create, os.fsencode(path), *declared, byref(handle))
        yield Writer(handle)
        call(lib.mw_tensor_writer_finish, handle)
