"""Milkweed reads what NumPy and safetensors write, and they read what it writes.

The seed is printed, and MW_SEED repeats a run.
"""

import gzip
import itertools
import math
import os
import pickle
import random
import tempfile
import time
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
from tensor_file import BFLOAT16, DIMS_MAX, DTYPES, Failure, reading, save, writing

SEED = int(os.environ.get("MW_SEED") or time.time())
NPY_DTYPES = [dtype for dtype in DTYPES if dtype != BFLOAT16]
LETTERS = 'aZ09._/ "\\\n\t\x01\x7f{}[],:éß重み\u2028🦋'


class FormatTest(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(f"{SEED} {self._testMethodName}")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def draw_shape(self):
        if self.random.random() < 0.03:
            shape = [self.random.randint(5000, 30000), 3, self.random.randint(1, 20)]
            return self.random.sample(shape, 3)
        dims = self.random.randint(0, DIMS_MAX)
        largest = 3 if dims > 4 else 12
        return [self.random.randint(self.random.random() < 0.8, largest) for _ in range(dims)]

    def draw_array(self, dtype):
        """Random bits, so that NaNs of every kind are among them."""
        shape = self.draw_shape()
        bits = np.frombuffer(self.random.randbytes(math.prod(shape) * dtype.itemsize), np.uint8)
        return (bits & 1 if dtype.kind == "b" else bits).view(dtype).reshape(shape)

    def draw_text(self, letters=LETTERS):
        return "".join(self.random.choices(letters, k=self.random.randint(0, 12)))

    def draw_checkpoint(self):
        tensors, metadata = {}, {}
        for _ in range(self.random.randint(0, 8)):
            tensors[self.draw_text()] = self.draw_array(self.random.choice(DTYPES))
        for _ in range(self.random.randint(0, 3)):
            metadata[self.draw_text()] = self.draw_text(LETTERS + "\0")
        return tensors, metadata

    def draw_cuts(self, size, pieces):
        """Slices, some perhaps empty, that together cover range(size)."""
        cuts = sorted(self.random.randint(0, size) for _ in range(pieces - 1))
        return list(itertools.starmap(slice, itertools.pairwise([0, *cuts, size])))

    def assert_same(self, found, expected):
        self.assertEqual((found.dtype, found.shape), (expected.dtype, expected.shape))
        self.assertTrue(found.tobytes() == expected.tobytes(), f"{found} is not {expected}")

    def check_reading(self, file, name, expected):
        self.assert_same(file.read_value(name), expected)
        for part in self.draw_cuts(expected.size, 4):
            found = file.read(name, part.start, part.stop - part.start)
            self.assert_same(found, expected.reshape(-1)[part])
        block = [self.random.choice(self.draw_cuts(size, 2)) for size in expected.shape]
        self.assert_same(file.read_block(name, block), expected[(*block, ...)])

    def write_ranges(self, path, tensors, metadata):
        jobs = [
            (index, part.start, array.reshape(-1)[part])
            for index, array in enumerate(tensors.values())
            for part in self.draw_cuts(array.size, 5)
        ]
        with writing(path, tensors, metadata) as writer:
            for job in self.random.sample(jobs, len(jobs)):
                writer.write(*job)

    def write_shards(self, path, tensors, metadata):
        with writing(path, tensors, metadata) as writer, writer.guest() as guest:
            for index, array in enumerate(tensors.values()):
                cuts = [self.draw_cuts(size, self.random.randint(1, 2)) for size in array.shape]
                for block in itertools.product(*cuts):
                    shard = array[(*block, ...)].copy()
                    self.random.choice([writer, guest]).write_block(index, block, shard)

    def ways_to_write(self, rounds):
        return [save, self.write_ranges, self.write_shards] * rounds


class NpyTest(FormatTest):
    def test_reads_what_numpy_writes(self):
        path = self.folder / "array"
        for dtype, version, order, endian, _ in itertools.product(
            NPY_DTYPES, (1, 2, 3), "CF", "<>", range(8)
        ):
            array = self.draw_array(dtype)
            with self.subTest(dtype=dtype, shape=array.shape, form=(version, order, endian)):
                stored = array.astype(dtype.newbyteorder(endian), order=order)
                with path.open("wb") as out:
                    np.lib.format.write_array(out, stored, version=(version, 0))
                with reading(path) as file:
                    self.assertEqual((file.names(), file.metadata()), ([""], {}))
                    self.check_reading(file, "", array)

    def test_numpy_reads_what_we_write(self):
        path = self.folder / "array.npy"
        for dtype, write in itertools.product(NPY_DTYPES, self.ways_to_write(6)):
            array = self.draw_array(dtype)
            with self.subTest(dtype=dtype, shape=array.shape, write=write.__name__):
                write(path, {"": array}, {})
                self.assert_same(np.load(path), array)
                self.assert_same(np.array(np.load(path, mmap_mode="r")), array)

    def test_names_the_dtypes_that_we_lack(self):
        path = self.folder / "array.npy"
        names = "int8 int16 uint16 uint32 uint64 complex64 complex128 object str bytes"
        cases = [(name, name) for name in names.split()] + [
            ("datetime64[s]", "datetime64"),
            ([("é", "f4"), ("重", "i4", (2,))], "structured"),
            (BFLOAT16, "bfloat16"),
        ]
        for dtype, words in cases:
            with self.subTest(words):
                with path.open("wb") as out:
                    np.lib.format.write_array(out, np.zeros(3, dtype), version=(3, 0))
                with self.assertRaisesRegex(Failure, f"unsupported: .*{words}"), reading(path):
                    pass

    def test_names_the_formats_that_are_mistaken_for_it(self):
        path, array = self.folder / "mistake.npy", np.arange(100.0)
        cases = [
            (".npz", lambda out: np.savez(out, array)),
            (".npz", lambda out: np.savez_compressed(out, array)),
            ("pickle", array.dump),
            ("pickle", lambda out: pickle.dump(array, out)),
            ("gzip", lambda out: out.write(gzip.compress(array.tobytes()))),
            ("several arrays", lambda out: (np.save(out, array), np.save(out, array))),
            ("neither", lambda out: np.savetxt(out, array)),
        ]
        for words, write in cases:
            with self.subTest(words):
                with path.open("wb") as out:
                    write(out)
                with self.assertRaisesRegex(Failure, f"mistake.npy: .*{words}"), reading(path):
                    pass


class SafetensorsTest(FormatTest):
    def test_reads_what_the_package_writes(self):
        path = self.folder / "checkpoint"
        for number in range(150):
            tensors, metadata = self.draw_checkpoint()
            with self.subTest(number):
                safetensors.numpy.save_file(tensors, path, metadata or None)
                with reading(path) as file:
                    self.assertCountEqual(file.names(), tensors)
                    self.assertEqual(file.metadata(), metadata)
                    for name, array in tensors.items():
                        self.check_reading(file, name, array)

    def test_the_package_reads_what_we_write(self):
        path = self.folder / "checkpoint.safetensors"
        for number, write in enumerate(self.ways_to_write(30)):
            tensors, metadata = self.draw_checkpoint()
            with self.subTest(number, write=write.__name__):
                write(path, tensors, metadata)
                with safetensors.safe_open(path, "numpy") as file:
                    self.assertCountEqual(file.keys(), tensors)
                    self.assertEqual(file.metadata() or {}, metadata)
                    for name, array in tensors.items():
                        self.assert_same(file.get_tensor(name), array)

    def test_reads_past_the_dtypes_that_we_lack(self):
        path, good = self.folder / "checkpoint", np.arange(5, dtype="f4")
        names = ("int8", "int16", "uint16", "uint32", "uint64", "complex64")
        foreign = {name: np.ones(3, name) for name in names}
        foreign["float8"] = np.ones(3, ml_dtypes.float8_e4m3fn)
        safetensors.numpy.save_file({**foreign, "good": good}, path)
        with reading(path) as file:
            self.check_reading(file, "good", good)
            for name in foreign:
                with self.assertRaisesRegex(Failure, rf"unsupported: .*\({name}\)"):
                    file.find(name)


if __name__ == "__main__":
    print(f"MW_SEED={SEED}", flush=True)
    unittest.main()
