"""The cases of views, indexing and reductions."""

import math

import torch
import torch.nn.functional as F
from cases import Case, aten, case, function_of


@case("alias", "detach", "contiguous")
def same(d, name):
    return Case(getattr(aten, name), [d.tensor(d.shape())])


@case("all_reduce")
def all_reduce_on_one_rank(d, _):
    return Case(torch.clone, [d.tensor(d.shape())], [1])


@case("reduce_scatter")
def reduce_scatter_on_one_rank(d, _):
    return Case(lambda x: x[0].clone(), [d.tensor([1, *d.shape()])], [1])


@case("all_gather")
def all_gather_on_one_rank(d, _):
    return Case(lambda x: x[None].clone(), [d.tensor(d.shape())])


@case("all_to_all")
def all_to_all_on_one_rank(d, _):
    return Case(torch.clone, [d.tensor([1, *d.shape()])])


def size_along(shape, dim):
    return shape[dim] if -len(shape) <= dim < len(shape) else 1


def regroup(d, shape):
    """Other sizes with the same product."""
    sizes = []
    for size in shape:
        factor = d.choice([n for n in (1, 2, 3, 4) if size % n == 0])
        for part in [factor, size // factor] if d.flag() else [size]:
            if sizes and d.chance(0.35):
                sizes[-1] *= part
            else:
                sizes.append(part)
    return sizes


@case("view", "reshape")
def view(d, name):
    shape = d.shape()
    sizes = regroup(d, shape)
    for wrong in [-1] * d.flag() + [d.choice([-1, -2, 7])] * d.fault():
        if sizes:
            sizes[d.randrange(len(sizes))] = wrong
    return Case(lambda x: getattr(x, name)(sizes), [d.tensor(shape)], sizes)


@case("expand")
def expand(d, _):
    shape = d.shape()
    part = d.part_of(shape)
    sizes = [-1 if part and d.chance(0.15) else size + d.fault() for size in shape]
    return Case(lambda x: x.expand(sizes), [d.tensor(part)], sizes)


@case("permute")
def permute(d, _):
    shape = d.shape()
    dims = [dim - len(shape) * d.flag() for dim in d.sample(range(len(shape)), len(shape))]
    dims = d.dims(shape) if d.fault() else dims
    return Case(lambda x: x.permute(dims), [d.tensor(shape)], dims)


@case("squeeze")
def squeeze(d, _):
    shape = d.part_of(d.shape())
    dims = d.dims(shape)
    return Case(lambda x: x.squeeze(dims) if dims else x.squeeze(), [d.tensor(shape)], dims)


# The integers of the operations that take them in PyTorch's order.
INTS = {
    "transpose": lambda d, shape: [d.dim(shape), d.dim(shape)],
    "flatten": lambda d, shape: [d.dim(shape), d.dim(shape)],
    "unsqueeze": lambda d, shape: [d.dim([*shape, 1])],
    "slice": lambda d, shape: [
        d.dim(shape),
        d.randint(-6, 6),
        d.choice([d.randint(-6, 6), 2**63 - 1]),
        d.randint(1, 3) - 2 * d.fault(),
    ],
    "narrow": lambda d, shape: [d.dim(shape), d.randint(-3, 3), d.randint(-d.fault(), 2)],
    "select": lambda d, shape: [d.dim(shape), d.randint(-4, 3)],
    "tril": lambda d, _: [d.randint(-4, 4)],
    "triu": lambda d, _: [d.randint(-4, 4)],
    "cumsum": lambda d, shape: [d.dim(shape)],
}


@case(*INTS)
def with_ints(d, name):
    shape = d.shape()
    ints = INTS[name](d, shape)
    return Case(lambda x: getattr(aten, name)(x, *ints), [d.tensor(shape)], ints, summed=True)


@case("flip")
def flip(d, _):
    shape = d.shape()
    dim = d.dim(shape)
    return Case(lambda x: x.flip(dim), [d.tensor(shape)], [dim])


@case("split", "chunk")
def split(d, name):
    shape = [min(size, 19) for size in d.shape()]
    dim, count = d.dim(shape), d.randint(1, 4) - d.fault()
    return Case(lambda x: getattr(x, name)(count, dim), [d.tensor(shape)], [dim, count])


@case("split_with_sizes")
def split_with_sizes(d, _):
    shape = d.shape()
    dim = d.dim(shape)
    size = size_along(shape, dim)
    cuts = sorted(d.randint(0, size) for _ in range(d.randint(0, 3)))
    sizes = [end - start + d.fault() for start, end in zip([0, *cuts], [*cuts, size], strict=True)]
    return Case(lambda x: x.split_with_sizes(sizes, dim), [d.tensor(shape)], [dim, *sizes])


@case("cat", "stack")
def join(d, name):
    shape = d.shape()
    dim = d.dim(shape + [1] * (name == "stack"))
    parts = [d.tensor(shape)]
    for _ in range(d.randint(0, 5)):
        sizes = list(shape)
        if name == "cat" and -len(shape) <= dim < len(shape):
            sizes[dim] = d.size()
        parts.append(d.partner(sizes, d.any_dtype() if d.chance(0.2) else None))
    return Case(lambda *tensors: function_of(name)(tensors, dim), parts, [dim])


@case("gather", "scatter_add")
def gather(d, name):
    shape = d.shape()
    dim = d.dim(shape)
    sizes = [size if d.flag() else d.randint(min(size, 1), size) + d.fault() for size in shape]
    if -len(shape) <= dim < len(shape):
        sizes[dim] = d.size()
    inputs = [d.tensor(shape), d.indices(sizes, size_along(shape, dim))]
    if name == "scatter_add":
        inputs.append(d.partner([size + d.chance(0.1) for size in sizes]))
    return Case(lambda x, *rest: function_of(name)(x, dim, *rest), inputs, [dim], summed=True)


@case("index_select")
def index_select(d, _):
    shape = d.shape()
    dim = d.dim(shape)
    index = d.indices(d.shape(0, 1 + d.fault()), size_along(shape, dim))
    return Case(lambda x, i: x.index_select(dim, i), [d.tensor(shape), index], [dim])


@case("embedding")
def embedding(d, _):
    shape = d.shape(2, 2 + d.fault())
    inputs = [d.tensor(shape), d.indices([d.size() for _ in range(d.randint(0, 2))], shape[0])]
    return Case(lambda weight, indices: F.embedding(indices, weight), inputs)


@case("sum", "mean", "amax", "amin", "any", "all", "var", "std")
def reduction(d, name):
    shape = d.shape()
    dims, keep = d.dims(shape), d.flag()
    options = {"correction": d.choice([0, 1, 1, 2.5])} if name in ("var", "std") else {}
    return Case(
        lambda x: function_of(name)(x, dims or list(range(x.dim())), keepdim=keep, **options),
        [d.tensor(shape)],
        [keep, *dims],
        list(options.values()),
        summed=True,
    )


@case("argmax", "argmin", "max", "min")
def extreme(d, name):
    shape = d.shape()
    keep = d.flag()
    dims = [] if name.startswith("arg") and d.chance(0.3) else [d.dim(shape)]
    return Case(
        lambda x: function_of(name)(x, dims[0] if dims else None, keep),
        [d.tensor(shape)],
        [keep, *dims],
    )


@case("topk", "_topk_indices")
def topk(d, name):
    """PyTorch leaves the order of equals open, so its stable sort stands in for the indices."""
    shape = d.shape()
    dim, largest = d.dim(shape), d.flag()
    k = d.randint(0 if shape else 1, size_along(shape, dim)) + d.fault() * d.choice([1, -9])

    def reference(x):
        values = x.topk(k, dim, largest).values
        order = x.sort(dim=dim, descending=largest, stable=True).indices
        indices = order.narrow(dim, 0, k) if shape else order
        chosen = x.gather(dim, indices)
        assert torch.equal(chosen.double().nan_to_num(math.pi), values.double().nan_to_num(math.pi))
        return (chosen, indices) if name == "topk" else indices

    return Case(reference, [d.tensor(shape)], [dim, k, largest])
