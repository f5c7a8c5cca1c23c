"""The cases of products, windows, and what networks do along a line."""

import torch
import torch.nn.functional as F
from cases import Case, aten, case


@case("matmul", "_mm")
def matmul(d, name):
    batch, (m, k, n) = [d.randint(1, 3) for _ in range(d.randint(0, 2))], d.shape(3, 3)
    left, right = [*d.part_of(batch), m, k], [*d.part_of(batch), k, n]
    if name == "_mm":
        inputs = [d.tensor(left), d.tensor(right), d.maybe(d.tensor([n]))]
        return Case(lambda a, b, c: a @ b if c is None else a @ b + c, inputs, summed=True)
    left, right = ([k] if d.chance(0.2) else sizes for sizes in (left, right))
    return Case(torch.matmul, [d.tensor([] if d.fault() else left), d.partner(right)], summed=True)


@case("linear")
def linear(d, _):
    shape, outputs = d.shape(1, 3), d.size()
    weight, bias = d.partner([outputs, shape[-1]]), d.maybe(d.partner([outputs]))
    return Case(F.linear, [d.tensor(shape), weight, bias], summed=True)


@case("scaled_dot_product_attention")
def attention(d, _):
    batch = [d.randint(1, 3) for _ in range(d.randint(0, 2))]
    queries, keys, width, value_width = (max(d.size(), 1) for _ in range(4))
    causal, scale = d.chance(0.3), d.choice([0.0, 0.3])
    sizes = [*d.part_of(batch), queries, keys]
    mask = None if causal else d.maybe(d.tensor(sizes, d.choice([torch.bool, d.dtype])))
    inputs = [
        d.tensor([*batch, queries, width]),
        d.partner([*d.part_of(batch), keys, width]),
        d.partner([*batch, keys, value_width]),
        mask,
    ]

    def reference(*tensors):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return F.scaled_dot_product_attention(*tensors, is_causal=causal, scale=scale or None)

    # Our 16-bit scores are rounded to 16 bits, and PyTorch's are not.
    return Case(reference, inputs, [causal], [0.0, scale], summed=True, slack=5)


def pair(d, low, high):
    return [d.randint(low - d.chance(0.3) * d.fault(), high) for _ in range(2)]


def window(d):
    """The kernel size, stride, padding and dilation."""
    return pair(d, 1, 3), pair(d, 1, 3), pair(d, 0, 1), pair(d, 1, 2)


def images(d, channels):
    """With a side of 1 a dilated window could miss, and PyTorch then writes out of bounds."""
    batch = [d.randint(0, 3)] * d.chance(0.8)
    return d.tensor([*batch, channels, d.randint(2, 9), d.randint(2, 20)][d.fault() :])


@case("conv2d")
def conv2d(d, _):
    kernel, stride, padding, dilation = window(d)
    groups, channels, filters = (d.randint(1, 3) for _ in range(3))
    weight = d.partner([filters * groups, channels, *kernel])
    return Case(
        lambda *tensors: F.conv2d(*tensors, stride, padding, dilation, groups),
        [images(d, channels * groups), weight, d.maybe(d.partner([filters * groups]))],
        [*stride, *padding, *dilation, groups],
        summed=True,
    )


@case("max_pool2d", "_max_pool2d_indices")
def max_pool2d(d, name):
    kernel, stride, padding, dilation = window(d)
    ceil_mode = d.flag()

    def reference(x):
        both = F.max_pool2d(x, kernel, stride, padding, dilation, ceil_mode, return_indices=True)
        return both[name != "max_pool2d"]

    ints = [*kernel, *stride, *padding, *dilation, ceil_mode]
    return Case(reference, [images(d, d.randint(1, 3))], ints)


@case("unfold")
def unfold(d, _):
    kernel, stride, padding, dilation = window(d)
    return Case(
        lambda x: F.unfold(x, kernel, dilation, padding, stride),
        [images(d, d.randint(1, 3))],
        [*kernel, *stride, *padding, *dilation],
    )


@case("fold")
def fold(d, _):
    kernel, stride, padding, dilation = window(d)
    size, columns = pair(d, 4, 9), 1
    for i in range(2):
        slack = size[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1
        columns *= max(slack // max(stride[i], 1) + 1, 0)
    shape = [2] * d.flag() + [d.randint(1, 3) * kernel[0] * kernel[1], columns + d.fault()]
    return Case(
        lambda x: F.fold(x, size, kernel, dilation, padding, stride),
        [d.tensor(shape)],
        [*kernel, *stride, *padding, *dilation, *size],
        summed=True,
    )


@case("softmax", "log_softmax", "_safe_softmax")
def softmax(d, name):
    shape = d.shape()
    dim = d.dim(shape)
    x = d.tensor(shape)
    if d.dtype.is_floating_point and d.chance(0.2):
        x.base.mul_(100)
    return Case(lambda x: getattr(aten, name)(x, dim), [x], [dim], summed=True)


@case("_softmax_backward", "_log_softmax_backward")
def softmax_backward(d, name):
    shape = d.shape(1)
    dim = d.dim(shape)
    return Case(
        lambda grad, result: getattr(aten, name + "_data")(grad, result, dim, grad.dtype),
        [d.tensor(shape), d.tensor(shape)],
        [dim],
        summed=True,
        differentiable=False,
    )


def normalise(name, x, sizes, *parameters):
    function = F.layer_norm if "layer" in name else F.rms_norm
    return function(x, sizes or x.shape[-1:], *parameters, eps=0.01)


@case("layer_norm", "rms_norm")
def norm(d, name):
    shape = d.shape(1)
    sizes = shape[d.randrange(len(shape)) :]
    parameters = [d.maybe(d.partner(sizes)) for _ in range(1 + (name == "layer_norm"))]
    ints = [] if len(sizes) == 1 and d.flag() else [size + d.fault() for size in sizes]
    return Case(
        lambda x, *rest: normalise(name, x, ints, *rest),
        [d.tensor(shape), *parameters],
        ints,
        [0.01],
        summed=True,
    )


def gradient_of(function, x, grad):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, grad)[0]


@case("_layer_norm_backward", "_rms_norm_backward")
def norm_backward(d, name):
    shape = d.shape(1)

    def reference(grad, x, weight):
        terms = grad * normalise(name, x, [])
        return gradient_of(lambda x: normalise(name, x, [], weight), x, grad), terms

    inputs = [d.tensor(shape), d.tensor(shape), d.maybe(d.tensor(shape[-1:]))]
    return Case(reference, inputs, [], [0.01], summed=True, differentiable=False)


@case("cross_entropy")
def cross_entropy(d, _):
    rest, classes, ignored = d.shape(0, 3), d.size(), d.choice([-100, 1])
    name, reduction = d.choice([("none", 0), ("sum", 1), ("mean", 6)])
    target = d.indices([size + d.fault() for size in rest], classes, [torch.int64])
    return Case(
        lambda x, t: F.cross_entropy(x, t, reduction=name, ignore_index=ignored),
        [d.tensor([*rest[:1], classes, *rest[1:]]), target],
        [reduction, ignored],
        summed=True,
    )


@case("_cross_entropy", "_cross_entropy_backward")
def losses(d, name):
    rows, classes = d.size(), max(d.size(), 1)
    inputs = [d.tensor([rows, classes]), d.indices([rows], classes, [torch.int64])]

    def forward(x, target):
        return F.cross_entropy(x, target, reduction="none", ignore_index=1)

    if name == "_cross_entropy":
        return Case(forward, inputs, [1], summed=True)
    return Case(
        lambda x, target, grad: gradient_of(lambda x: forward(x, target), x, grad),
        [*inputs, d.tensor([rows])],
        [1],
        summed=True,
        differentiable=False,
    )
