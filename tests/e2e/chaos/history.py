"""Checks a journal against the promises. Every process appends to it, so it has one order.

A sender is a client, c0, or an actor, which is named for its process, p123. It numbers all that
it asks for. A line is written before a request is made, and after its outcome is known.

    call|cast SENDER N MESH FIRST COUNT       reply SENDER N RANK STATUS...
    spawn SENDER N MESH POLICY                unsent SENDER N STATUS...
    stop|recovery SENDER N MESH               done SENDER N STATUS...
    flush SENDER N                            close SENDER
    born ACTOR MESH RANK INCARNATION HOST     got ACTOR SENDER N
    ended ACTOR                               heard OWNER EVENT MESH FIRST COUNT STATUS
    fault KIND WHOM...                        wrong WHAT...

The rest is what the daemons log.
"""

import bisect
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

NEVER = float("inf")
HOST_GONE = re.compile(r"milkweedd \w+: host (\w+) (left|has not come back|joined)")

# What a fault can explain. Anything else is a failure of Milkweed's own.
OUTCOMES = {"ok", "killed", "host_lost", "outcome_unknown", "stopped", "not_found"}
MORE_OUTCOMES = {"spawn": {"no_capacity"}}


@dataclass
class Request:
    at: int
    kind: str
    sender: str
    number: int
    mesh: str = ""
    ranks: range = range(1)
    outcomes: dict = field(default_factory=dict)  # by rank: (at, status, words)

    def __str__(self):
        return f"{self.kind} {self.sender} {self.number} {self.mesh} (line {self.at})"


@dataclass
class Actor:
    at: int
    name: str
    incarnation: int
    host: str
    ended: bool = False
    killed: float = NEVER


class History:
    def __init__(self, lines):
        self.problems = []
        self.counts = Counter()
        self.requests = {}
        self.actors = {}
        self.place = {}  # of an actor: (mesh, rank)
        self.lives = defaultdict(list)  # of a place: its actors
        self.got = defaultdict(list)  # by place and sender: (number, life)
        self.owner = {}
        self.stopped = {}  # when a mesh was first told to, or a client closed
        self.last_event = {}
        self.lost = {}  # by sender and place: when it heard that the host was lost
        self.hosts_gone = defaultdict(list)
        self.outages = []  # of the service: [from, to]
        self.restarts_all = set()
        for at, line in enumerate(lines, 1):
            kind, *words = line.split() or [""]
            if reader := getattr(self, f"read_{kind}", None):
                reader(at, *words)
            elif found := HOST_GONE.search(line):
                self.hosts_gone[found[1]].append(at)
        for request in self.requests.values():
            self.check_outcomes(request)
        self.check_casts()

    def complain(self, promise, text):
        self.problems.append((promise, text))

    def ask(self, at, kind, sender, number, mesh="", first=0, count=1):
        ranks = range(int(first), int(first) + int(count))
        self.requests[sender, int(number)] = Request(at, kind, sender, int(number), mesh, ranks)

    def read_call(self, at, *words):
        self.ask(at, "call", *words)

    def read_cast(self, at, *words):
        self.ask(at, "cast", *words)

    def read_flush(self, at, *words):
        self.ask(at, "flush", *words)

    def read_recovery(self, at, *words):
        self.ask(at, "recovery", *words)

    def read_spawn(self, at, sender, number, mesh, policy):
        self.ask(at, "spawn", sender, number, mesh)
        self.owner[mesh] = sender
        if policy == "2":
            self.restarts_all.add(mesh)

    def read_stop(self, at, sender, number, mesh):
        self.ask(at, "stop", sender, number, mesh)
        self.stopped[mesh] = at

    def read_close(self, at, client):
        self.stopped[client] = at

    def read_reply(self, at, sender, number, rank, status, *words):
        request = self.requests[sender, int(number)]
        request.outcomes[int(rank)] = (at, status, " ".join(words))
        self.counts[f"{request.kind} {status}"] += 1
        if request.kind == "call" and status == "host_lost" and sender not in self.actors:
            self.lost.setdefault((request.mesh, int(rank)), at)

    def read_done(self, at, sender, number, *words):
        self.read_reply(at, sender, number, 0, *words)

    read_unsent = read_done

    def read_born(self, at, name, mesh, rank, incarnation, host):
        lives = self.lives[mesh, int(rank)]
        if lives and lives[-1].incarnation >= int(incarnation):
            self.complain("once", f"line {at}: {mesh} {rank} is incarnation {incarnation} again")
        self.counts["restarts" if lives else "actors"] += 1
        self.actors[name] = Actor(at, name, int(incarnation), host)
        self.place[name] = (mesh, int(rank))
        lives.append(self.actors[name])

    def read_ended(self, at, name):
        self.actors[name].ended = True

    def read_got(self, at, name, sender, number):
        mesh, rank = place = self.place[name]
        request = self.requests.get((sender, int(number)))
        if not request or request.mesh != mesh or rank not in request.ranks:
            self.complain("sent", f"line {at}: {name} got what was not sent to it")
            return
        got = self.got[place, sender]
        if got and got[-1][0] >= request.number:
            again = any(number == request.number for number, _ in got)
            self.complain("once" if again else "order", f"line {at}: {name} got {request}")
            return
        got.append((request.number, self.lives[place].index(self.actors[name])))
        self.counts["messages of actors" if sender in self.actors else "messages of clients"] += 1
        if sender not in self.actors and request.at > self.lost.get(place, NEVER):
            self.complain("revived", f"line {at}: {name}, whose host was lost, got {request}")

    def read_heard(self, at, owner, event, mesh, first, count, status):
        if int(event) <= self.last_event.get(owner, 0):
            self.complain("once", f"line {at}: {owner} heard of event {event} again")
        self.last_event[owner] = int(event)
        self.counts[f"event {status}"] += 1
        for rank in range(int(first), int(first) + int(count)):
            if not self.explains(status, (mesh, rank), at):
                self.complain("cause", f"line {at}: no fault explains {status} of {mesh} {rank}")

    def read_fault(self, at, kind, whom, *_):
        self.counts["faults"] += kind not in ("start", "thaw", "join", "SIGCONT")
        if kind == "SIGKILL" and whom in self.actors:
            self.actors[whom].killed = at
        elif (kind, whom) == ("kill", "service"):
            self.outages.append([at, NEVER])
        elif (kind, whom) == ("start", "service"):
            self.outages[-1][1] = at
        elif kind == "kill":
            self.hosts_gone[whom].append(at)

    def read_wrong(self, at, *words):
        self.complain("wrong", f"line {at}: {' '.join(words)}")

    def host_went(self, actor, before):
        return any(actor.at < at < before for at in self.hosts_gone[actor.host])

    def died(self, actor):
        """Whether a fault, or a stop's running out of grace, may have cut it short."""
        mesh = self.place[actor.name][0]
        return not actor.ended and (
            self.host_went(actor, NEVER)
            or self.explains("killed", self.place[actor.name], NEVER)
            or self.is_stopping(self.owner[mesh], NEVER)
            or (self.owner[mesh] in self.actors and self.is_stopping(mesh, NEVER))
        )

    def is_stopping(self, name, before):
        """Of a mesh, or a sender."""
        if self.stopped.get(name, NEVER) < before:
            return True
        if name in self.owner:
            owner = self.owner[name]
            gone = owner in self.actors and not self.actors[owner].ended
            return gone or self.is_stopping(owner, before)
        return name in self.actors and self.is_stopping(self.place[name][0], before)

    def explains(self, status, place, at):
        mesh = place[0]
        if status == "killed":
            places = [(mesh, rank) for rank in range(4)] if mesh in self.restarts_all else [place]
            return any(actor.killed < at for each in places for actor in self.lives[each])
        if status == "host_lost":
            return any(self.host_went(actor, at) for actor in self.lives[place][:1])
        return status in ("stopped", "not_found") and self.is_stopping(mesh, at)

    def find_got(self, request, rank):
        """What the member got from that sender, and where the request is or would be in it."""
        got = self.got[(request.mesh, rank), request.sender]
        index = bisect.bisect_left(got, (request.number, 0))
        return got, index, index < len(got) and got[index][0] == request.number

    def check_reply(self, request, rank, at, status, words):
        by_actor = request.sender in self.actors
        if status == "ok":
            if not self.find_got(request, rank)[2]:
                self.complain("applied", f"{request} succeeded, and rank {rank} never got it")
        elif status == "outcome_unknown":
            if not any(start < at and request.at < end for start, end in self.outages):
                self.complain("cause", f"line {at}: {request} met no restart: {words}")
        elif by_actor and status in ("unavailable", "host_lost"):
            pass  # the way between the hosts was cut, or the sender's own was lost
        elif not self.explains(status, (request.mesh, rank), at):
            self.complain("cause", f"line {at}: no fault explains {status} of {request}: {words}")

    def check_outcomes(self, request):
        actor = self.actors.get(request.sender)
        if request.kind != "cast" and len(request.outcomes) < len(request.ranks):
            if not (actor and self.died(actor)):
                self.complain("ends", f"{request} never ended")
        allowed = OUTCOMES | MORE_OUTCOMES.get(request.kind, set())
        for rank, (at, status, words) in request.outcomes.items():
            if request.kind == "call":
                self.check_reply(request, rank, at, status, words)
            elif status not in allowed and not (actor and status == "unavailable"):
                self.complain("cause", f"line {at}: {request} failed with {status}: {words}")

    def died_with_it(self, cast, rank):
        """Whether a life that could have had it in its queue was cut short before a later one."""
        got, index, _ = self.find_got(cast, rank)
        lives = self.lives[cast.mesh, rank]
        first = got[index - 1][1] if index else 0
        end = got[index][1] if index < len(got) else len(lives)
        return any(
            self.died(lives[life]) and (life + 1 == len(lives) or lives[life + 1].at > cast.at)
            for life in range(first, end)
        )

    def check_cast(self, cast, flushed_at):
        # Only the owner's stop is ordered after the cast.
        stopped = self.stopped.get(cast.mesh, NEVER) < flushed_at
        if (stopped and self.owner[cast.mesh] != cast.sender) or (
            self.is_stopping(self.owner[cast.mesh], flushed_at) and cast.sender in self.actors
        ):
            return
        for rank in cast.ranks:
            if self.find_got(cast, rank)[2]:
                self.counts["acknowledged casts"] += 1
            elif not self.died_with_it(cast, rank):
                self.complain("applied", f"{cast} was acknowledged, and rank {rank} never got it")

    def check_casts(self):
        unflushed = defaultdict(list)
        for request in self.requests.values():
            if request.kind == "cast" and not request.outcomes:
                unflushed[request.sender].append(request)
            elif request.kind == "flush":
                at, status, _ = request.outcomes.get(0, (0, None, ""))
                casts = unflushed.pop(request.sender, [])
                for cast in casts if status == "ok" else []:
                    self.check_cast(cast, at)
