"""The faults. Each is a generator, which yields the seconds that it waits. They overlap."""

import contextlib
import heapq
import itertools
import os
import signal
import time
from pathlib import Path

from testbed import CLIENTS, HOST_TIMEOUT, HOSTS, processes

KINDS = """kill_proc kill_proc kill_proc kill_agent kill_service kill_service_twice
    kill_parted_service freeze_proc freeze_agent freeze_service freeze_client
    part_client part_agent part_agents cut cut""".split()


class Faults:
    def __init__(self, bed, random, kinds):
        self.deck = [getattr(self, kind) for kind in kinds]
        self.bed = bed
        self.random = random

    def a_while(self):
        """Now and then it is long enough to lose a host."""
        long = self.random.random() < 0.15
        return HOST_TIMEOUT + 1 if long else self.random.uniform(0.05, 0.8)

    def pick_proc(self):
        lot = self.random.random()
        with open("journal", "rb") as journal:
            journal.seek(max(0, Path("journal").stat().st_size - 2_000_000))
            born = [line.split()[1] for line in journal if line.startswith(b"born ")]
        living = dict(processes())
        procs = [pid for name in born if (pid := int(name[1:])) in living]
        return procs[int(lot * len(procs))] if procs else None

    def signal_proc(self, pid, number):
        if pid:
            self.bed.note(f"fault {number.name} p{pid}")
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill_proc(self):
        for _ in range(3):
            self.signal_proc(self.pick_proc(), signal.SIGKILL)
            yield self.random.uniform(0, 0.1)

    def freeze_proc(self):
        pid = self.pick_proc()
        self.signal_proc(pid, signal.SIGSTOP)
        yield self.random.uniform(0.05, 0.8)
        self.signal_proc(pid, signal.SIGCONT)

    def restart(self, node):
        pause = self.random.uniform(0, 0.4)
        if node not in self.bed.running:
            return
        self.bed.note(f"fault kill {node}")
        self.bed.kill(node)
        yield pause
        self.bed.note(f"fault start {node}")
        self.bed.start_daemon(node)

    def kill_agent(self):
        return self.restart(self.random.choice(HOSTS))

    def kill_service(self):
        return self.restart("service")

    def kill_service_twice(self):
        """The second may fall in the recovery, or in a replay."""
        yield from self.restart("service")
        yield self.random.uniform(0.1, 1.2)
        yield from self.restart("service")

    def freeze(self, node):
        self.bed.note(f"fault freeze {node}")
        self.bed.signal(node, signal.SIGSTOP)
        yield self.a_while()
        self.bed.note(f"fault thaw {node}")
        self.bed.signal(node, signal.SIGCONT)

    def freeze_agent(self):
        return self.freeze(self.random.choice(HOSTS))

    def freeze_service(self):
        return self.freeze("service")

    def freeze_client(self):
        return self.freeze(self.random.choice(CLIENTS))

    def part(self, one, other, meanwhile=None):
        """One way or both. It may end with a reset, so that what was in flight is lost."""
        ways = self.random.choice([[(one, other)], [(other, one)], [(one, other), (other, one)]])
        resets = self.random.random() < 0.5 and not (one in HOSTS and other == "service")
        self.bed.note(f"fault part {ways}")
        for way in ways:
            self.bed.block(*way)
        yield from meanwhile or [self.a_while()]
        if resets:
            self.bed.note(f"fault cut {one} {other}")
            self.bed.cut(one, other)
        self.bed.note(f"fault join {ways}")
        for way in ways:
            self.bed.unblock(*way)

    def part_client(self):
        return self.part(self.random.choice(CLIENTS), "service")

    def part_agent(self):
        return self.part(self.random.choice(HOSTS), "service")

    def part_agents(self):
        return self.part(*self.random.sample(HOSTS, 2))

    def kill_parted_service(self):
        """It dies with much that it has not passed on."""

        def meanwhile():
            yield self.random.uniform(0.05, 0.3)
            yield from self.restart("service")

        return self.part(self.random.choice(CLIENTS + HOSTS), "service", meanwhile())

    def cut(self):
        node = self.random.choice(CLIENTS + CLIENTS + HOSTS)
        other = self.random.choice(["service", *HOSTS]) if node in HOSTS else "service"
        self.bed.note(f"fault cut {node} {other}")
        self.bed.cut(node, other)
        yield 0

    def deal(self):
        """Every kind comes once before any comes again."""
        while True:
            yield from self.random.sample(self.deck, len(self.deck))

    def run(self, seconds, watch):
        """Returns when the last fault has been undone. It calls `watch` often."""
        order = itertools.count()
        due = []
        at = 0
        for fault in self.deal():
            if (at := at + self.random.uniform(0, 1.2)) > seconds:
                break
            due.append((at, next(order), fault()))
        start = time.monotonic()
        while due:
            at, _, fault = heapq.heappop(due)
            time.sleep(max(0, start + at - time.monotonic()))
            watch()
            if (pause := next(fault, None)) is not None:
                heapq.heappush(due, (at + pause, next(order), fault))
