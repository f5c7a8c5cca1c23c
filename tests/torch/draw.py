"""Random arguments: mostly right, and now and then wrong in the ways that callers are."""

import math
import random
from dataclasses import dataclass, field

import torch
from engine import DTYPES

VIEWS = {
    "transpose": lambda x, a, b: x.transpose(a, b),
    "slice": torch.ops.aten.slice,
    "expand": lambda x, *sizes: x.expand(sizes),
}


@dataclass
class Operand:
    """A dense tensor, and the views that lead from it to what an operation is given."""

    base: torch.Tensor
    views: list = field(default_factory=list)

    def view_of(self, base):
        for name, ints in self.views:
            base = VIEWS[name](base, *ints)
        return base

    @property
    def value(self):
        return self.view_of(self.base)

    def __repr__(self):
        return f"{self.value.dtype}{list(self.value.shape)} by {self.value.stride()}"


class Draw(random.Random):
    def __init__(self, seed, dtype, specials, faulty):
        super().__init__(seed)
        self.dtype = dtype
        self.specials = specials
        self.faulty = faulty
        self.generator = torch.Generator().manual_seed(self.getrandbits(62))

    def chance(self, probability):
        return self.random() < probability

    def fault(self):
        return self.faulty and self.chance(0.25)

    def flag(self):
        return self.chance(0.5)

    def size(self):
        return self.choice([0, 16, 19, 67]) if self.chance(0.15) else self.randint(1, 5)

    def shape(self, least=0, most=4):
        shape = [self.size() for _ in range(self.randint(least, most))]
        if 0 < len(shape) < 3 and self.chance(0.04):
            shape[self.randrange(len(shape))] = 1100
        return shape if math.prod(shape) < 30000 else self.shape(least, most)

    def part_of(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.flag():
            return list(shape)
        return [1 if self.chance(0.3) else n for n in shape[self.randint(0, len(shape)) :]]

    def dim(self, shape):
        dims = max(len(shape), 1) + self.fault()
        return self.randint(-dims, dims - 1)

    def dims(self, shape):
        chosen = self.sample(range(len(shape)), self.randint(0, len(shape)))
        chosen = [dim - len(shape) * self.flag() for dim in chosen]
        return [*chosen, self.dim(shape)] if self.fault() else chosen

    def any_dtype(self):
        return self.choice(DTYPES)

    def number(self):
        kind = self.random()
        if kind < 0.1:
            return self.flag()
        if kind < 0.5:
            return self.choice([300, 2**40 + 1, 2**62 + 1]) if kind < 0.14 else self.randint(-4, 4)
        if self.specials and kind < 0.65:
            return self.choice([math.nan, math.inf, -math.inf])
        return self.choice([0.1, 0.5, -0.5, 2.0, 3.0, -1.75, 0.0, 1e-3, 12.3])

    def integers(self, shape, low, high):
        return torch.randint(low, high, shape, generator=self.generator)

    def values(self, shape, dtype):
        if dtype == torch.bool:
            return self.integers(shape, 0, 2).bool()
        if not dtype.is_floating_point:
            reach = torch.iinfo(dtype).max if self.specials else 9
            return self.integers(shape, -reach, reach).to(dtype)
        values = torch.randn(shape, dtype=torch.float64, generator=self.generator) * 2
        if self.chance(0.3):
            values = (values * 2).round() / 2  # with ties, and zeros
        if self.specials:
            specials = torch.tensor([math.nan, math.inf, -math.inf, -0.0], dtype=torch.float64)
            lots = self.integers(shape, 0, 24)
            values = torch.where(lots < 4, specials[lots % 4], values)
        return values.to(dtype)

    def strided(self, shape, make):
        """An operand of that shape, often not contiguous, whose base is make(its sizes)."""
        sizes, views = list(shape), []
        if sizes and self.chance(0.12):
            views.insert(0, ("expand", list(sizes)))
            sizes[self.randrange(len(sizes))] = 1
        if sizes and self.chance(0.3):
            dim, start, step = self.randrange(len(sizes)), self.randint(0, 2), self.randint(1, 2)
            sizes[dim] = start + sizes[dim] * step
            views.insert(0, ("slice", [dim, start, sizes[dim], step]))
        if sizes and self.chance(0.3):
            a, b = self.randrange(len(sizes)), self.randrange(len(sizes))
            sizes[a], sizes[b] = sizes[b], sizes[a]
            views.insert(0, ("transpose", [a, b]))
        return Operand(make(sizes), views)

    def tensor(self, shape, dtype=None):
        return self.strided(shape, lambda sizes: self.values(sizes, dtype or self.dtype))

    def partner(self, shape, dtype=None):
        """A tensor that must fit another, and with a fault does not."""
        shape = list(shape)
        if shape and self.fault():
            shape[self.randrange(len(shape))] += 1
        return self.tensor(shape, self.any_dtype() if self.fault() else dtype)

    def maybe(self, operand):
        return operand if self.chance(0.7) else None

    def operand(self, shape):
        """A number, or a tensor of any dtype that broadcasts to `shape`."""
        if self.chance(0.25):
            return self.number()
        return self.partner(self.part_of(shape), self.any_dtype() if self.flag() else None)

    def indices(self, shape, size, dtypes=(torch.int64, torch.int32)):
        dtype = torch.float32 if self.fault() else self.choice(dtypes)
        high = max(size, 1) + self.fault()
        return self.strided(shape, lambda sizes: self.integers(sizes, 0, high).to(dtype))
