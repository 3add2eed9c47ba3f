"""Seeded writers on the inventory schema, whose transactions overlap."""

import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from support.database import Database
from support.waiting import wait_until

WRITERS = 2
PAUSE_SECONDS = 0.01

# Each writer changes only rows whose id leaves its number as the remainder, so none waits.
OWN = (
    "(SELECT id FROM inventory.{0} WHERE mod(id, 2) = {{writer}}"
    " ORDER BY md5(id || '{{n}}') LIMIT 1)"
)
CUSTOMER, ORDER = OWN.format("customers"), OWN.format("orders")
NEW_CUSTOMER = (
    "INSERT INTO inventory.customers (first_name, last_name, notes) VALUES ('Zoë', '{n}', NULL)"
)
NEW_EVENT = (
    "INSERT INTO outbox (aggregatetype, aggregateid, type, payload)"
    " VALUES ('{marker}', mod({n}, 7), 'Paid', json_build_object('n', {n}, 'by', 'card'))"
)
NEW_MESSAGE = (
    "SELECT pg_logical_emit_message(true, 'outbox', json_build_object('id', 'e{n}',"
    " 'aggregatetype', '{marker}', 'aggregateid', 'k' || mod({n}, 7), 'payload', 'p{n}')::text)"
)
STATEMENTS = (
    NEW_CUSTOMER,
    NEW_CUSTOMER,
    f"UPDATE inventory.customers SET email = '{{n}}@example.com' WHERE id = {CUSTOMER}",
    f"UPDATE inventory.customers SET id = id + 100000 WHERE id = {CUSTOMER}",
    f"DELETE FROM inventory.customers WHERE id = {CUSTOMER}",
    "INSERT INTO inventory.orders (customer, total, ordered, updated, details)"
    " SELECT {n}, {n} / 100.0 + k, current_date, now(), json_build_object('k', k)"
    " FROM generate_series(1, 3) AS k",
    f"UPDATE inventory.orders SET total = total + 1 WHERE id = {ORDER}",
    f"DELETE FROM inventory.orders WHERE id = {ORDER}",
    "INSERT INTO inventory.sales (region, units) VALUES ('eu', {n}), ('us', {n})",
    NEW_EVENT,
    NEW_MESSAGE,
)


class Load:
    def __init__(self, marker: str) -> None:
        self._marker = marker
        self._commits = [0] * WRITERS
        self._stop = threading.Event()

    def write(self, writer: int) -> None:
        chance = random.Random(writer)
        with closing(Database(self._marker)) as database:
            while not self._stop.wait(PAUSE_SECONDS):
                database.execute("BEGIN")
                for statement in chance.choices(STATEMENTS, k=chance.randint(1, 4)):
                    n = chance.randrange(10**6)
                    database.execute(statement.format(writer=writer, n=n, marker=self._marker))
                database.execute("ROLLBACK" if chance.random() < 0.1 else "COMMIT")
                self._commits[writer] += 1

    def wait_for_more(self, transactions: int) -> None:
        goal = sum(self._commits) + transactions
        wait_until("the writers", lambda: self._stop.is_set() or sum(self._commits) >= goal)

    def stop(self) -> None:
        self._stop.set()


@contextmanager
def under_load(marker: str) -> Iterator[Load]:
    load = Load(marker)
    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(load.write, writer) for writer in range(WRITERS)]
        for writer in writers:
            writer.add_done_callback(lambda _: load.stop())
        try:
            yield load
        finally:
            load.stop()
    for writer in writers:
        writer.result()
