"""The faults. Each one strikes, and returns what it hit and how to undo that."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from signal import SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM

from suite.brokers import Broker
from suite.cluster import Cluster
from support.processes import Process
from support.proxy import Proxy
from support.waiting import wait_until


@dataclass(frozen=True)
class Strike:
    target: str = ""
    # A round releases all that it holds, and then restarts things in the opposite order.
    release: Callable[[], None] = lambda: None
    restart: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Fault:
    """Gets some of the brokers, and returns None if its target does not exist just now."""

    strike: Callable[[Cluster, list[Broker]], Strike | None]
    # A round has one fault of each group at most, in the order of the groups.
    group: int
    weight: int
    # Comes before any fault of the round, while the server is sound.
    prepare: Callable[[Cluster], None] = lambda _: None


DISK, NETWORK, BROKERS, PUBLISHER, BACKGROUND_WORKER, SERVER = range(6)


def name_of(brokers: list[Broker]) -> str:
    return "+".join(str(broker.node) for broker in brokers)


def freeze(processes: list[Process], target: str = "") -> Strike:
    def thaw() -> None:
        for process in processes:
            process.send(SIGCONT)

    for process in processes:
        process.send(SIGSTOP)
    return Strike(target, release=thaw)


def disturb(begin: Callable[[Proxy], None], _: object, brokers: list[Broker]) -> Strike:
    def release() -> None:
        for broker in brokers:
            broker.proxy.restore()

    for broker in brokers:
        begin(broker.proxy)
    return Strike(name_of(brokers), release=release)


def freeze_brokers(_: Cluster, brokers: list[Broker]) -> Strike:
    return freeze([broker.wait_until_up() for broker in brokers], name_of(brokers))


def kill_brokers(_: Cluster, brokers: list[Broker]) -> Strike:
    # One stays up, for Kafka may itself lose records when the last replica stops uncleanly.
    victims = brokers[:2]
    processes = [broker.wait_until_up() for broker in victims]

    def restart() -> None:
        wait_until("the brokers to end", lambda: all(map(Process.has_ended, processes)))
        for broker in victims:
            broker.start()

    for process in processes:
        process.send(SIGKILL)
    return Strike(name_of(victims), restart=restart)


def signal_role(role: str, number: signal.Signals, server: Cluster, _: object) -> Strike | None:
    process = server.find(role)
    if not process:
        return None
    if number == SIGSTOP:
        return freeze([process])
    server.send(process, number)
    return Strike()


def fill_disk(megabytes_left: int, server: Cluster, _: object) -> Strike | None:
    disk = server.disk
    if not disk.is_small:
        return None
    disk.leave_free(megabytes_left)
    return Strike(release=disk.make_room, restart=server.start_if_down)


def freeze_server(server: Cluster, _: object) -> Strike | None:
    return None if server.is_down() else freeze(server.family())


def signal_postmaster(number: signal.Signals, server: Cluster, _: object) -> Strike | None:
    # PostgreSQL itself can hang if a fast shutdown comes while it recovers from a child's crash:
    # the postmaster waits for a checkpointer that it has not told to stop.
    if server.is_down() or (number == SIGINT and not server.answers()):
        return None
    family = server.family()
    server.send(family[0], number)
    return Strike(restart=partial(server.start_after, family))


def kill_server(server: Cluster, _: object) -> Strike | None:
    return None if server.is_down() else Strike(restart=partial(server.start_after, server.kill()))


def fail_over(server: Cluster, _: object) -> Strike:
    return Strike(restart=partial(server.promote_standby_after, server.kill()))


FAULTS = {
    "full-disk": Fault(partial(fill_disk, 0), DISK, 2),
    "nearly-full-disk": Fault(partial(fill_disk, 1), DISK, 1),
    "cut-connections": Fault(partial(disturb, Proxy.cut), NETWORK, 3),
    "delay-requests": Fault(partial(disturb, Proxy.delay_requests), NETWORK, 3),
    "lose-replies": Fault(partial(disturb, Proxy.lose_replies), NETWORK, 3),
    "freeze-brokers": Fault(freeze_brokers, BROKERS, 3),
    "kill-brokers": Fault(kill_brokers, BROKERS, 1),
    "freeze-publisher": Fault(partial(signal_role, "publisher", SIGSTOP), PUBLISHER, 2),
    "kill-publisher": Fault(partial(signal_role, "publisher", SIGKILL), PUBLISHER, 4),
    "freeze-worker": Fault(partial(signal_role, "worker", SIGSTOP), BACKGROUND_WORKER, 2),
    "terminate-worker": Fault(partial(signal_role, "worker", SIGTERM), BACKGROUND_WORKER, 2),
    "kill-worker": Fault(partial(signal_role, "worker", SIGKILL), BACKGROUND_WORKER, 2),
    "terminate-manager": Fault(partial(signal_role, "manager", SIGTERM), BACKGROUND_WORKER, 2),
    "kill-manager": Fault(partial(signal_role, "manager", SIGKILL), BACKGROUND_WORKER, 1),
    "terminate-reader": Fault(partial(signal_role, "reader", SIGTERM), BACKGROUND_WORKER, 1),
    "freeze-server": Fault(freeze_server, SERVER, 2),
    "stop-server-fast": Fault(partial(signal_postmaster, SIGINT), SERVER, 1),
    "stop-server-immediate": Fault(partial(signal_postmaster, SIGQUIT), SERVER, 1),
    "kill-postmaster": Fault(partial(signal_postmaster, SIGKILL), SERVER, 1),
    "kill-server": Fault(kill_server, SERVER, 1),
    "failover": Fault(fail_over, SERVER, 2, Cluster.start_standby),
}

# These two keep the pipeline from delivering for several rounds of the others: see stalls.py.
LONG_OUTAGE, POISON_EVENT = "long-outage", "poison-event"
KINDS = [*FAULTS, LONG_OUTAGE, POISON_EVENT]
