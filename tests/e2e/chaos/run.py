#!/usr/bin/env python3
"""Kills, freezes and partitions a real cluster under load, and then checks what happened.

$MW_SEED repeats the faults and the clients' choices, though not the timing.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from faults import KINDS, Faults
from history import History
from testbed import CLIENTS, HOSTS, Testbed, wait_until

NAMESPACES = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
SKIPPED = 77


def watch(bed):
    """Does a service manager's job for a new agent that is refused because its last life has not
    been missed yet. Nothing else may exit."""
    for node, process in list(bed.running.items()):
        if process.poll() is None:
            continue
        del bed.running[node]
        refused = f'a host named "{node}" is connected already'
        if process.returncode != 1 or refused not in Path("journal").read_text():
            bed.note(f"wrong {node} exited with {process.returncode}")
        if node not in CLIENTS:
            bed.start_daemon(node)


def expect(bed, what, condition):
    if not wait_until(condition):
        bed.note(f"wrong waited in vain until {what}")


def await_exit(bed, node):
    if process := bed.running.pop(node, None):
        expect(bed, f"{node} exited", lambda: watch(bed) or process.poll() is not None)
        if process.returncode:
            bed.note(f"wrong {node} exited with {process.returncode}")


def await_hosts(bed):
    expect(
        bed, "all hosts were there", lambda: watch(bed) or len(bed.ask("ls", "--hosts") or []) == 3
    )


def play(bed, seed, options):
    dice = random.Random(seed)
    for node in ["service", *HOSTS]:
        bed.start_daemon(node)
    await_hosts(bed)
    for client in CLIENTS:
        bed.start_client(client, dice.randrange(1 << 16))
    for client in CLIENTS:
        bed.running[client].stdout.readline()
    Faults(bed, dice, options.faults).run(options.seconds, lambda: watch(bed))
    await_hosts(bed)


def wind_up(bed):
    for client in CLIENTS:
        if client in bed.running:
            bed.running[client].stdin.close()
        await_exit(bed, client)
    expect(bed, "no mesh was left", lambda: bed.ask("ls") == [])
    expect(bed, "no process was left", lambda: not bed.strays())
    for node in [*HOSTS, "service"]:
        bed.signal(node, signal.SIGTERM)
        await_exit(bed, node)


def judge(lines):
    history = History(lines)
    print(", ".join(f"{count} {what}" for what, count in sorted(history.counts.items())))
    problems = [f"{promise}: {text}" for promise, text in history.problems]
    for what in "call ok", "acknowledged casts", "messages of actors", "faults":
        if not history.counts[what]:
            problems.append(f"the run shows nothing, as it has no {what}")
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", default=Path(__file__).parents[3] / "build", type=Path)
    parser.add_argument("--seconds", type=float, default=10, help="for how long faults come")
    parser.add_argument("--faults", nargs="+", choices=sorted(set(KINDS)), default=KINDS)
    options = parser.parse_args()
    if os.getpid() != 1:
        probe = [*NAMESPACES, "ip", "rule", "add", "from", "192.0.2.1", "blackhole"]
        if subprocess.run(probe, stderr=subprocess.DEVNULL).returncode:
            print("skipped: this user cannot make network namespaces with routing rules")
            return SKIPPED
        os.execvp("unshare", [*NAMESPACES, sys.executable, "-B", *sys.argv])
    seed = int(os.environ.get("MW_SEED", time.time()))
    print(f"MW_SEED={seed}", flush=True)
    build = options.build.resolve()
    os.chdir(folder := tempfile.mkdtemp(prefix="milkweed-chaos-"))
    bed = Testbed(build)
    play(bed, seed, options)
    wind_up(bed)
    problems = judge(Path("journal").read_text(errors="replace").splitlines())
    if problems:
        print(*problems[:20], f"{len(problems)} in all: see {folder}/journal", sep="\n")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
