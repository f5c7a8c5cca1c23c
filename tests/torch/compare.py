"""Whether the engine's tensor is PyTorch's, up to rounding."""

import torch

# Relative errors. That of a sum is relative to the largest element, and at least to 1.
TOLERANCES = {
    torch.float64: 1e-12,
    torch.float32: 2e-6,
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
}
SUMS = {torch.float64: 1e-11, torch.float32: 3e-5, torch.float16: 6e-3, torch.bfloat16: 4e-2}


class Mismatch(Exception):
    pass


def agreement(got, expected, tolerance, summed):
    got, expected = got.double(), expected.double()
    scale = expected.abs().nan_to_num(0, 0, 0)
    scale = scale.max().clamp(min=1) if summed else scale.clamp(min=0.05)
    same = (got == expected) | (got.isnan() & expected.isnan())
    return same | ((got - expected).abs() <= tolerance * scale)


def expect(what, got, expected, exact=None, summed=False, dtypes=(), slack=1):
    """`exact` is PyTorch's result from float64 inputs, which an element may be close to instead:
    where roundings differ, ours need be no worse. `dtypes` are those that the work went through."""
    if got.dtype != expected.dtype or got.shape != expected.shape:
        raise Mismatch(
            f"{what} is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    if not got.is_floating_point() or not got.numel():
        agrees = got == expected
    else:
        table = SUMS if summed else TOLERANCES
        tolerance = slack * max(table.get(dtype, 0) for dtype in (got.dtype, *dtypes))
        agrees = agreement(got, expected, tolerance, summed)
        if exact is not None:
            agrees |= agreement(got, exact.to(got.dtype), tolerance, summed)
    if not agrees.all():
        at = tuple((~agrees).nonzero()[0].tolist())
        raise Mismatch(f"{what} has {got[at].item()} at {at}, not {expected[at].item()}")
