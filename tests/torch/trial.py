"""One case on both sides: its results, what it writes, and its gradients."""

from dataclasses import dataclass, field

import torch
from cases import Case
from compare import Mismatch, expect
from draw import Draw, Operand
from engine import Refusal, Row, Scope

REFUSALS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError)


@dataclass
class Outcome:
    results: list = field(default_factory=list)
    bases: list = field(default_factory=list)  # the inputs' whole storages, afterwards
    grads: list | None = None
    refusal: str | None = None


@dataclass
class Trial:
    row: Row
    case: Case
    draw: Draw
    form: str  # "plain", "in place" or "out"
    with_gradients: bool
    theirs: Outcome | None = None
    ours: Outcome | None = None
    outs: list = field(default_factory=list)
    result_grads: list = field(default_factory=list)

    @property
    def operands(self):
        return [x for x in self.case.inputs if isinstance(x, Operand)]

    def is_leaf(self, operand):
        return self.with_gradients and operand.base.is_floating_point()

    def __str__(self):
        case = self.case
        return f"{self.row.name} ({self.form}) of {case.inputs}, {case.ints}, {case.floats}"


def write(target, result):
    """The forms that write, by PyTorch's rules. Its own are not there for every operation."""
    if target.shape != result.shape or not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError("the result does not fit its target")
    return target.copy_(result)


def torch_results(trial, inputs):
    reference = trial.case.reference
    if trial.form == "in place":
        inputs = [inputs[0].clone(), *inputs[1:], inputs[0]]
        return [write(inputs[-1], reference(*inputs[:-1]))]
    results = reference(*inputs)
    if isinstance(results, torch.Tensor):
        return [results]
    return list(results or [])


def torch_gradients(trial, results, leaves):
    if not trial.result_grads:
        trial.result_grads = [
            Draw(trial.draw.random(), x.dtype, False, False).tensor(x.shape) for x in results
        ]
    pairs = [
        (x, grad.value.to(x.dtype))
        for x, grad in zip(results, trial.result_grads, strict=True)
        if x.requires_grad
    ]
    if not pairs:
        return None
    outputs, grads = zip(*pairs, strict=True)
    try:
        return torch.autograd.grad(outputs, leaves, grads, materialize_grads=True)
    except REFUSALS:
        return None


def run_torch(trial, widen=False):
    outcome, inputs, leaves = Outcome(), [], []
    for x in trial.case.inputs:
        if isinstance(x, Operand):
            base = x.base.clone()
            base = base.double() if widen and base.is_floating_point() else base
            if trial.is_leaf(x):
                leaves.append(base.requires_grad_())
                base = base.clone()
            outcome.bases.append(base)
            x = x.view_of(base)
        inputs.append(x)
    try:
        outcome.results = torch_results(trial, inputs)
    except REFUSALS as refusal:
        return Outcome(refusal=str(refusal) or "an assertion")
    outcome.grads = torch_gradients(trial, outcome.results, leaves) if leaves else None
    return outcome


def view_of(scope, operand, base):
    for name, ints in operand.views:
        base = scope.apply(name, base, ints=ints)
    return base


def upload(scope, operand):
    return view_of(scope, operand, scope.put(operand.base))


def our_gradients(trial, scope, results, leaves):
    wanted = [i for i, x in enumerate(trial.theirs.results) if x.requires_grad]
    grads = [upload(scope, trial.result_grads[i]) for i in wanted]
    return [scope.fetch(x) for x in scope.grad([results[i] for i in wanted], grads, leaves)]


def run_ours(trial, scope):
    case, inputs, bases, leaves = trial.case, [], [], []
    for x in case.inputs:
        if isinstance(x, Operand):
            if trial.is_leaf(x):
                leaves.append(scope.leaf(x.base))
            bases.append(
                scope.apply("clone", leaves[-1]) if trial.is_leaf(x) else scope.put(x.base)
            )
            x = view_of(scope, x, bases[-1])
        inputs.append(x)
    name = trial.row.name + "_" * (trial.form == "in place")
    count = None if trial.theirs.refusal else len(trial.theirs.results)
    outs = [upload(scope, x) for x in trial.outs]
    results = scope.apply(
        name, *inputs, ints=case.ints, floats=case.floats, out=outs, results=count
    )
    results = [results] if count is None else outs or results
    outcome = Outcome([scope.fetch(x) for x in results], [scope.fetch(x) for x in bases])
    if trial.theirs.grads is not None:
        outcome.grads = our_gradients(trial, scope, results, leaves)
    return outcome


def draw_outs(trial):
    for result in trial.theirs.results:
        out = trial.draw.tensor(result.shape, result.dtype)
        while "expand" in dict(out.views):
            out = trial.draw.tensor(result.shape, result.dtype)
        trial.outs.append(out)


def run(trial):
    trial.theirs = run_torch(trial)
    if trial.form == "out":
        draw_outs(trial)
    with Scope() as scope:
        try:
            trial.ours = run_ours(trial, scope)
        except Refusal as refusal:
            trial.ours = Outcome(refusal=str(refusal))


def compare(trial):
    ours, theirs = trial.ours, trial.theirs
    if bool(ours.refusal) != bool(theirs.refusal):
        side = "we refuse" if ours.refusal else "PyTorch refuses"
        raise Mismatch(f"only {side}: {ours.refusal or theirs.refusal}")
    exact = Outcome() if ours.refusal else run_torch(trial, widen=True)
    dtypes = [x.dtype for x in theirs.results + theirs.bases]
    for part in ("results", "bases", "grads"):
        precise = getattr(exact, part)
        summed = trial.case.summed or part == "grads"
        for i, expected in enumerate(getattr(theirs, part) or []):
            got = getattr(ours, part)[i]
            near = precise[i].detach() if precise else None
            options = {"dtypes": dtypes, "slack": trial.case.slack} if summed else {}
            expect(f"{part}[{i}]", got, expected.detach(), near, summed, **options)
