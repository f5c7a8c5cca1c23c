"""Where the engine knowingly differs from PyTorch. docs/tensors.md lists the same.

Each is asked about a trial that did not agree, and says whether it is the reason.
"""

import math
import re

import torch

DIFFERENCES = {}


def difference(name):
    def register(applies):
        DIFFERENCES[f"differ: {name}"] = applies
        return applies

    return register


def tensors(trial):
    return [x.value for x in trial.operands]


def is_finite(trial):
    numbers = [torch.tensor(x) for x in trial.case.inputs if isinstance(x, float)]
    return all(x.isfinite().all() for x in tensors(trial) + numbers)


@difference("we check the arguments even where a tensor is empty")
def empty(trial, mismatch):
    return "only we refuse" in mismatch and any(not x.numel() for x in tensors(trial))


@difference("NaN and infinity saturate as integers, where C++ leaves them undefined")
def saturation(trial, mismatch):
    converts = trial.row.name in ("to", "_to_copy", "copy", "fill", "masked_fill")
    return converts and " has " in mismatch and not is_finite(trial)


@difference("we have some dtypes for which PyTorch's CPU has no kernel")
def more_dtypes(_, mismatch):
    return "only PyTorch refuses" in mismatch and "not implemented for '" in mismatch


@difference("we refuse bool in fold and pow, a uint8 condition, and mixed dtypes in layers")
def fewer_dtypes(trial, mismatch):
    words = {
        "fold": "takes floating-point",
        "_relu_backward": "takes floating-point",
        "pow": "not bool",
        "linear": "the dtypes differ",
        "where": "condition is uint8",
        "rms_norm": "must have the dtype of input",
    }.get(trial.row.name)
    return words and "only we refuse" in mismatch and words in mismatch


@difference("a number that overflows 16 bits is refused even for one element")
def overflow(_, mismatch):
    return "only we refuse" in mismatch and "does not fit in float16" in mismatch


@difference("an operand with no dimensions keeps its precision in all 16-bit arithmetic")
def precise_scalars(trial, mismatch):
    if trial.row.name not in ("add", "sub", "floor_divide", "remainder", "pow", "_pow"):
        return False
    dtype = " has " in mismatch and trial.theirs.results[0].dtype
    if dtype not in (torch.float16, torch.bfloat16):
        return False
    numbers = [x for x in trial.case.inputs if isinstance(x, int | float)]
    numbers += [x.item() for x in tensors(trial) if not x.dim()]
    return any(torch.tensor(float(x)).to(dtype).item() != x for x in numbers if math.isfinite(x))


@difference("an integer divided by 0 gives 0")
def division_by_zero(_, mismatch):
    return "only PyTorch refuses: ZeroDivisionError" in mismatch


@difference("a sum with infinite terms may be infinite on one side and NaN on the other")
def infinite_sums(trial, mismatch):
    both = re.search(r"has (nan|-?inf) at .*, not (nan|-?inf)", mismatch)
    return both and "nan" in both.groups() and trial.case.summed and not is_finite(trial)


@difference("a NaN or an infinity that attention masks out does not reach the result")
def masked_out(trial, mismatch):
    masked = trial.row.name.endswith("attention") and (trial.case.ints[0] or trial.case.inputs[3])
    return masked and mismatch.endswith("not nan") and not is_finite(trial)


@difference("where there is no derivative: clamp's equal bounds, NaN, var with no freedom")
def no_derivative(trial, mismatch):
    name, values = trial.row.name, tensors(trial)
    if not mismatch.startswith("grads"):
        return False
    if name in ("var", "std"):
        return values[0].numel() <= trial.theirs.results[0].numel() * trial.case.floats[0]
    if name == "clamp" and len(values) == 3 and (values[1] == values[2]).any():
        return True
    return name in ("clamp", "elu") and any(x.isnan().any() for x in values)
