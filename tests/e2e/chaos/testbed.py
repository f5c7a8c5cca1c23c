"""A cluster whose nodes each have a network namespace, joined by a router in this process's own.

This process must be the first of a PID namespace, so that it sees, and can signal, only its own.
"""

import os
import signal
import subprocess
import time
from pathlib import Path

HOSTS = ["host0", "host1", "host2"]
CLIENTS = ["c0", "c1", "c2"]
NODES = ["service", *HOSTS, *CLIENTS]
HOST_TIMEOUT = 3
PATIENCE = int(os.environ.get("MW_CHAOS_PATIENCE", 120))  # seconds until a wait is a hang


def address(node):
    return f"192.0.2.{NODES.index(node) + 1}"


SERVICE = f"{address('service')}:7443"


def ip(commands, within=()):
    subprocess.run([*within, "ip", "-batch", "-"], input=commands, text=True, check=True)


def wait_until(condition):
    """False if patience has run out."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def processes():
    """The id and name of each that lives."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, rest = path.read_text().rpartition(") ")
        except OSError:
            continue
        if rest and rest[0] not in "ZX":
            yield int(path.parent.name), head.partition("(")[2]


class Testbed:
    """Its files are in the working directory."""

    def __init__(self, build):
        self.build = build
        self.journal = os.open("journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.holders = {}
        self.running = {}
        self.environment = {k: v for k, v in os.environ.items() if not k.endswith("_proxy")} | {
            "CHAOS_JOURNAL": os.path.abspath("journal"),
            "CUDA_VISIBLE_DEVICES": "",
            "MILKWEED_CONFIG": os.path.abspath("alice.yaml"),
        }
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        for node in NODES:
            self.wire(node)
        self.certify("ca")
        self.certify("service", address("service"))
        self.certify("member", "lab", "alice", "--address", SERVICE)
        for host in HOSTS:
            self.certify("agent", host)

    def note(self, line):
        os.write(self.journal, f"{line}\n".encode())

    def certify(self, *arguments):
        command = [self.build / "bin/milkweed", "cert", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def on(self, node):
        return ["nsenter", "--net", "--target", str(self.holders[node].pid)]

    def wire(self, node):
        command = ["unshare", "--net", "sh", "-c", "echo && exec sleep infinity"]
        holder = self.holders[node] = subprocess.Popen(command, stdout=subprocess.PIPE)
        holder.stdout.readline()
        ip(f"""link add {node} type veth peer name wire netns {holder.pid}
               address add 192.0.2.254 peer {address(node)} dev {node}
               link set {node} up""")
        ip(
            f"""link set lo up
                address add {address(node)} peer 192.0.2.254 dev wire
                link set wire up
                route add default via 192.0.2.254""",
            self.on(node),
        )

    def block(self, source, destination, verb="add"):
        """The router drops what goes that way, and tells nobody."""
        ip(f"rule {verb} from {address(source)} to {address(destination)} blackhole")

    def unblock(self, source, destination):
        self.block(source, destination, "delete")

    def cut(self, node, other):
        """Resets their connections, where the kernel can."""
        command = [*self.on(node), "ss", "--kill", "--tcp", "dst", address(other)]
        subprocess.run(command, capture_output=True, check=False)

    def start(self, node, command, **streams):
        self.running[node] = subprocess.Popen(
            [*self.on(node), *command],
            env=self.environment | {"CHAOS_HOST": node},
            stderr=self.journal,
            start_new_session=True,
            **streams,
        )

    def start_daemon(self, node):
        if node == "service":
            options = f"""service --listen {SERVICE} --service-cert service.pem --state state.db
                          --service-key service.key --host-timeout {HOST_TIMEOUT}"""
        else:
            options = f"agent --connect {SERVICE} --agent-cert {node}.pem --agent-key {node}.key"
        self.start(node, [self.build / "bin/milkweedd", *options.split(), "--ca", "ca.pem"])

    def start_client(self, node, seed):
        tests = self.build / "tests"
        command = [tests / "chaos_client", node, str(seed), tests / "witness.so"]
        self.start(node, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def signal(self, node, number):
        if node in self.running:
            self.running[node].send_signal(number)

    def kill(self, node):
        self.signal(node, signal.SIGKILL)
        self.running.pop(node).wait()

    def ask(self, *arguments):
        """The lines of the command line's answer, or None if it fails."""
        command = [*self.on("service"), self.build / "bin/milkweed", *arguments, "--json"]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        return result.stdout.splitlines() if result.returncode == 0 else None

    def strays(self):
        """The processes that this one did not start."""
        own = {os.getpid()} | {p.pid for p in [*self.holders.values(), *self.running.values()]}
        return [process for process in processes() if process[0] not in own]
