"""What is done to the slot, the processes, the server and Kafka, outside any transaction."""

import signal

from confluent_kafka.admin import AdminClient

from interleaving.steps.step import NOT_OUTBOXES, Group, Turn, step
from interleaving.tables import table_topic
from interleaving.world import Lock
from support import admin
from support.kafka import CLIENT_LOG
from support.processes import Process
from support.waiting import wait_until


@step(Group.OPERATE, 10)
def checkpoint(turn: Turn) -> bool:
    """It logs the running transactions, and restart_lsn can only come to rest at such a record."""
    turn.run_for_all("CHECKPOINT")
    return True


@step(Group.OPERATE, 10)
def move_slot(turn: Turn) -> bool:
    """Takes restart_lsn as far as open transactions let it."""
    if turn.world.is_paused or turn.world.ledger.has_gap:
        return False
    # A slot holds one candidate for restart_lsn at a time, and that may be an old one.
    for _ in range(2):
        turn.session.rows("CHECKPOINT")
        turn.world.catch_up()
    slot = turn.session.rows("SELECT restart_lsn, confirmed_flush_lsn FROM pg_replication_slots")
    turn.world.note("slot", "moves to restart_lsn {}, confirmed {}".format(*slot[0]))
    return True


@step(Group.OPERATE, 10)
def restart_worker(turn: Turn) -> bool:
    if not turn.world.can_change_pipeline(turn.session):
        return False
    if not turn.world.is_paused:
        turn.world.set_paused(True)
    turn.world.set_paused(False)
    return True


@step(Group.OPERATE, 4)
def pause(turn: Turn) -> bool:
    """Until the next restart-worker, so that a backlog builds up."""
    if turn.world.is_paused or not turn.world.can_change_pipeline(turn.session):
        return False
    turn.world.set_paused(True)
    return True


@step(Group.OPERATE, 5)
def end_process(turn: Turn) -> bool:
    role = turn.random.choice(["worker", "manager", "reader", "publisher"])
    number = signal.SIGKILL if role == "publisher" else signal.SIGTERM
    turn.world.note("kill", f"{number.name} to the {role}, if there is one")
    if process := turn.world.server.find(role):
        turn.world.server.send(process, number)
    return True


@step(Group.OPERATE, 3)
def vacuum_catalogs(turn: Turn) -> bool:
    """Removes whatever the slot's catalog_xmin no longer protects."""
    turn.run_for_all("VACUUM (TRUNCATE false) pg_class, pg_attribute, pg_index, pg_publication_rel")
    return True


@step(Group.OPERATE, 6, Lock.MAINTAIN)
def vacuum(turn: Turn) -> bool:
    """No slot protects the TOAST chunks of a row version that has yet to be sent."""
    turn.run(f"VACUUM (TRUNCATE false) {turn.name}")
    return True


@step(Group.OPERATE, 3, Lock.EXCLUSIVE)
def vacuum_full(turn: Turn) -> bool:
    turn.run(f"VACUUM FULL {turn.name}")
    return True


@step(Group.OPERATE, 1.5, tables=NOT_OUTBOXES, drifts=True)
def delete_topic(turn: Turn) -> bool:
    topic = table_topic(turn.name)
    turn.world.note("kafka", f"deletes {topic}, if it exists", turn.table)
    client = AdminClient({"bootstrap.servers": turn.world.brokers}, logger=CLIENT_LOG)
    admin.delete_topics(client, [topic])
    turn.world.ledger.deleted_topics.add(topic)
    return True


@step(Group.OPERATE, 1, drifts=True)
def lose_slot(turn: Turn) -> bool:
    """The next restart-worker answers it with resnapshot."""
    world = turn.world
    # A new slot waits for the open transactions, and cannot be dropped meanwhile.
    if world.ledger.has_gap or not world.can_change_pipeline(turn.session):
        return False
    if not world.is_paused:
        world.set_paused(True)
    wait_until(
        "the slot to be released",
        lambda: turn.session.is_true("NOT active FROM pg_replication_slots"),
    )
    turn.run_for_all("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
    world.lacks_slot = world.ledger.has_gap = True
    return True


@step(Group.OPERATE, 2)
def restart_server(turn: Turn) -> bool:
    server = turn.world.server
    mode, number = turn.random.choice([("fast", signal.SIGINT), ("immediate", signal.SIGQUIT)])
    turn.world.note("server", f"restarts after a shutdown in {mode} mode")
    family = server.family()
    server.send(family[0], number)
    server.start_after(family)
    turn.world.reconnect()
    return True


@step(Group.OPERATE, 2)
def crash_server(turn: Turn) -> bool:
    server = turn.world.server
    turn.world.note("server", "restarts after SIGKILL to a backend")
    children = server.family()[1:]
    server.send(next(child for child in children if child.pid == turn.session.pid), signal.SIGKILL)
    wait_until("the server's processes to end", lambda: all(map(Process.has_ended, children)))
    turn.world.reconnect()
    return True
