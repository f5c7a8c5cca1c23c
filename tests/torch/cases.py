"""What a case is, and the cases of the operations that work element by element."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from draw import Operand
from engine import number_of

aten = torch.ops.aten


@dataclass
class Case:
    """One use of an operation. `reference` does it in PyTorch, given the inputs."""

    reference: Callable
    inputs: Sequence = ()
    ints: Sequence = ()
    floats: Sequence = ()
    summed: bool = False  # whether a result is a sum, whose error goes by its terms
    differentiable: bool = True
    slack: float = 1  # on the tolerance


CASES = {}


def case(*names):
    """Registers make(draw, name), which gives a Case."""

    def register(make):
        CASES.update(dict.fromkeys(names, make))
        return make

    return register


def function_of(name):
    return getattr(torch, name, None) or getattr(F, name)


@case(
    *"""abs bitwise_not ceil clone cos erf exp expm1 floor isfinite isinf isnan log log1p log2
    logical_not neg ones_like reciprocal relu round rsqrt sigmoid sign silu sin sqrt square tanh
    trunc zeros_like""".split()
)
def unary(d, name):
    return Case(function_of(name), [d.tensor(d.shape())])


@case("gelu", "_gelu", "_gelu_tanh")
def gelu(d, name):
    tanh = d.flag() if name == "gelu" else name.endswith("tanh")
    return Case(
        lambda x: F.gelu(x, approximate="tanh" if tanh else "none"),
        [d.tensor(d.shape())],
        ints=[tanh] if name == "gelu" else [],
        summed=True,
    )


@case("leaky_relu", "elu", "softplus")
def activation(d, name):
    floats = [d.choice([0.1, 1.0, 2.5])] + [d.choice([3.0, 20.0])] * (name == "softplus")
    return Case(lambda x: getattr(F, name)(x, *floats), [d.tensor(d.shape())], floats=floats)


BACKWARDS = {
    "_gelu_backward": aten.gelu_backward,
    "_gelu_tanh_backward": lambda grad, x: aten.gelu_backward(grad, x, approximate="tanh"),
    "_relu_backward": lambda grad, x: aten.threshold_backward(grad, x, 0),
    "_sigmoid_backward": aten.sigmoid_backward,
    "_silu_backward": aten.silu_backward,
    "_tanh_backward": aten.tanh_backward,
}


@case(*BACKWARDS)
def activation_backward(d, name):
    shape = d.shape()
    inputs = [d.tensor(shape), d.tensor(shape)]
    return Case(BACKWARDS[name], inputs, summed=True, differentiable=False)


@case("to", "_to_copy")
def conversion(d, _):
    dtype = d.any_dtype()
    return Case(lambda x: x.to(dtype), [d.tensor(d.shape())], [number_of(dtype)])


@case(*"add sub mul div floor_divide remainder pow".split())
def arithmetic(d, name):
    shape = d.shape()
    inputs = [d.tensor(d.part_of(shape)), d.operand(shape)]
    if name == "pow" and isinstance(inputs[1], bool):
        inputs[1] = int(inputs[1])  # PyTorch's gradient does not know False for 0
    return Case(function_of(name), inputs[::-1] if d.chance(0.3) else inputs)


@case("eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or", "bitwise_xor")
def comparison(d, name):
    shape = d.shape()
    return Case(function_of(name), [d.tensor(d.part_of(shape)), d.operand(shape)])


@case("maximum", "minimum", "logical_and", "logical_or", "logical_xor", "_pow")
def of_two_tensors(d, name):
    shape = d.shape()
    other = d.partner(d.part_of(shape), d.any_dtype() if d.flag() else None)
    return Case(function_of(name.lstrip("_")), [d.tensor(d.part_of(shape)), other])


@case("where")
def where(d, _):
    shape = d.shape()
    choices = d.sample([d.tensor(d.part_of(shape)), d.operand(shape)], 2)
    return Case(torch.where, [d.partner(d.part_of(shape), torch.bool), *choices])


def value(d):
    return d.number() if d.chance(0.7) else d.tensor([2] * d.fault())


@case("masked_fill")
def masked_fill(d, _):
    shape = d.shape()
    mask = d.partner(d.part_of(shape), torch.bool)
    return Case(torch.masked_fill, [d.tensor(shape), mask, value(d)])


@case("fill")
def fill(d, _):
    return Case(lambda x, v: x.clone().fill_(v), [d.tensor(d.shape()), value(d)])


@case("copy")
def copy(d, _):
    shape = d.shape()
    source = d.partner(d.part_of(shape), d.any_dtype())
    return Case(lambda x, src: x.clone().copy_(src), [d.tensor(shape), source])


@case("clamp", "clamp_min", "clamp_max")
def clamp(d, name):
    shape, numbers = d.shape(), d.flag()

    def bound():
        return d.number() if numbers else d.partner(d.part_of(shape))

    bounds = [d.maybe(bound()), d.maybe(bound())] if name == "clamp" else [bound()]
    return Case(function_of(name), [d.tensor(shape), *bounds])


@case("full", "zeros", "ones")
def constant(d, name):
    sizes = d.shape() + [-1] * d.fault()
    return Case(
        lambda *number: function_of(name)(sizes, *number, dtype=d.dtype),
        [d.number()] if name == "full" else [],
        [number_of(d.dtype), *sizes],
    )


@case("arange")
def arange(d, _):
    start = d.randint(-9, 9) + d.choice([0, 0, 2**60]) * (d.dtype == torch.int64)
    step = d.choice([1, 3, -1, -2] + [0.25, 0.1] * d.dtype.is_floating_point)
    end = start + step * d.randint(0, 12) * (-1 if d.fault() else 1) + d.flag() * (step > 0)
    return Case(
        lambda *numbers: torch.arange(*numbers, dtype=d.dtype),
        [start, end, 0 if d.fault() else step],
        [number_of(d.dtype)],
        summed=True,
    )


def stepped(optimiser, state, param, grad, **options):
    """One step in place, for an optimiser that is in `state`."""
    param.grad = grad
    stepper = optimiser([param], foreach=False, **options)
    stepper.state[param] = state
    stepper.step()


def setting(d, number, dtypes):
    """A number, or a tensor with no dimensions that holds it. Only a number can be refused."""
    if number < 0 or d.flag():
        return number
    return Operand(torch.tensor(number, dtype=d.choice(dtypes)), [])


RATES = [torch.float32, torch.float64, torch.bfloat16]


@case("sgd_step_")
def sgd_step(d, _):
    shape = d.shape()
    momentum, decay = d.choice([0.0, 0.9]), d.choice([0.0, 0.1])
    nesterov = momentum > 0 and d.flag()

    def reference(param, velocity, grad, lr):
        options = {"momentum": momentum, "weight_decay": decay, "nesterov": nesterov}
        state = {"momentum_buffer": velocity}
        stepped(torch.optim.SGD, state, param, grad, lr=float(lr), **options)

    inputs = [d.tensor(shape), d.tensor(shape) if momentum else None, d.tensor(shape)]
    inputs.append(setting(d, -0.1 if d.fault() else 0.1, RATES))
    return Case(reference, inputs, [nesterov], [momentum, decay], True, differentiable=False)


@case("adamw_step_")
def adamw_step(d, _):
    shape = d.shape()
    betas, decay = (0.9, 1.0 if d.fault() else 0.99), d.choice([0.0, 0.1])

    def reference(param, first, second, grad, step, lr):
        state = {"step": torch.tensor(float(step) - 1), "exp_avg": first, "exp_avg_sq": second}
        options = {"lr": float(lr), "betas": betas, "eps": 1e-3, "weight_decay": decay}
        stepped(torch.optim.AdamW, state, param, grad, **options)

    inputs = [d.tensor(shape) for _ in range(4)]
    inputs[2].base.mul_(inputs[2].base)
    inputs += [setting(d, d.randint(1, 20), [torch.int64, torch.float32]), setting(d, 0.1, RATES)]
    return Case(reference, inputs, [], [*betas, 1e-3, decay], summed=True, differentiable=False)
