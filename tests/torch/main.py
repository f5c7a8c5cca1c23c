"""Every row of the operation table against PyTorch, in every dtype. See tests/torch/run."""

import collections
import os
import random
import re
import sys
import time
import warnings

import network_cases  # noqa: F401 (it registers its cases)
import shape_cases  # noqa: F401
import torch
import trial as trials
from cases import CASES
from compare import Mismatch
from differences import DIFFERENCES
from draw import Draw, Operand
from engine import DTYPES, read_table
from programs import CHECKS

TRIALS_A_DTYPE = int(os.environ.get("MW_TRIALS", "80"))


def make_trial(row, dtype, seed, number):
    """Of every five, one has NaN, infinities and huge integers, and one may be wrong."""
    own = not row.name.startswith("_")
    draw = Draw(
        f"{seed} {row.name} {dtype} {number}", dtype, number % 5 == 3, own and number % 5 == 4
    )
    case = CASES[row.name](draw, row.name)
    in_place = row.in_place and isinstance(case.inputs[0], Operand)
    form = draw.choice(["plain"] * 4 + ["in place"] * in_place + ["out"] * row.takes_out)
    return trials.Trial(
        row, case, draw, form, case.differentiable and form != "out" and draw.chance(0.8)
    )


def judge(trial, counts):
    """Gives what is wrong, or None."""
    trials.run(trial)
    try:
        trials.compare(trial)
    except Mismatch as mismatch:
        for name, applies in DIFFERENCES.items():
            if applies(trial, str(mismatch)):
                counts[name] += 1
                return None
        return f"{mismatch}\n      in {trial}"
    counts["refused by both" if trial.ours.refusal else "values agree"] += 1
    counts["gradients agree"] += trial.ours.grads is not None
    return None


def check_row(row, seed, totals):
    if row.name not in CASES:
        covered = any(row.name in names for names in CHECKS.values())
        return [] if covered else ["it has no case"]
    failures, counts = [], collections.Counter()
    for dtype in DTYPES:
        for number in range(TRIALS_A_DTYPE):
            failures.append(judge(make_trial(row, dtype, seed, number), counts))
    if counts["values agree"] < TRIALS_A_DTYPE // 2:
        failures.append(f"only {counts['values agree']} trials had values to compare")
    totals.update(counts)
    return list(filter(None, failures))


def run_check(check, seed, totals):
    try:
        check(random.Random(f"{seed} {check.__name__}"), totals)
    except (Mismatch, AssertionError) as mismatch:
        return [repr(mismatch)]
    return []


def report(name, failures):
    if failures:
        kinds = {re.sub(r"[-.\d]+", "", failure[:44]): failure for failure in failures}
        print(
            f"FAILED {name}, {len(failures)} times:",
            *list(kinds.values())[:3],
            sep="\n    ",
            flush=True,
        )
    return bool(failures)


def main(names):
    seed = int(os.environ.get("MW_SEED", "1"))
    print(f"MW_SEED={seed}, PyTorch {torch.__version__}", flush=True)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # whose results depend on the processor
    start, totals = time.monotonic(), collections.Counter()
    rows = [row for row in read_table() if not names or row.name in names]
    checks = [check for check in CHECKS if not names or check.__name__ in names]
    failed = sum(report(row.name, check_row(row, seed, totals)) for row in rows)
    failed += sum(report(check.__name__, run_check(check, seed, totals)) for check in checks)
    for name, count in totals.most_common():
        print(f"{count:7} {name}")
    seconds = time.monotonic() - start
    print(f"{len(rows)} operations and {len(checks)} programs: {failed} failed, in {seconds:.0f} s")
    return 1 if failed or not (rows or checks) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
