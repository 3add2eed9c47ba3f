"""Concurrent sessions that commit, roll back, use savepoints, and note every answer."""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg

from suite.ledger import ROWS, STREAMS, TABLES, Event, Key, Ledger, Outcome, Transaction
from suite.pipeline import FULL_DISK_ERRORS, ask
from support.database import Database
from support.errors import ServerError
from support.waiting import wait_until

WRITERS = 4
LONGEST_PAUSE_SECONDS = 0.4
RECONNECT_SECONDS = 0.15
ALL_IDS = range(1, ROWS, 2)
# Sessions contend for these, and a snapshot meets one in every few chunks.
HOT_IDS = ALL_IDS[::61]


def choose_ids(chance: random.Random) -> list[int]:
    """Sorted, so that no two sessions deadlock."""
    if chance.random() < 0.003:
        return sorted(chance.sample(ALL_IDS, chance.randint(300, len(ALL_IDS))))
    return sorted(chance.sample(chance.choice([HOT_IDS, ALL_IDS]), chance.randint(1, 3)))


def transact(
    database: Database, transaction: Transaction, chance: random.Random, poison: str | None = None
) -> None:
    commits = chance.random() < 0.85
    database.execute("BEGIN")
    for stream in sorted(chance.sample(STREAMS, chance.randint(1, len(STREAMS)))):
        has_savepoint = chance.random() < 0.3
        if has_savepoint:
            database.execute("SAVEPOINT step")
        rows = database.rows(
            "SELECT * FROM work(%s, %s::int[], %s)",
            stream,
            choose_ids(chance),
            chance.random() < 0.2,
        )
        events = [Event(Key(stream, key), op, stamp) for key, op, stamp in rows]
        if has_savepoint and chance.random() < 0.5:
            transaction.undone_by_savepoint += events
            database.execute("ROLLBACK TO step")
        else:
            transaction.events += events
        if poison:
            database.execute("SELECT poison(%s)", poison)
            poison, commits = None, True
    database.execute("INSERT INTO receipt VALUES (%s)", transaction.number)
    database.execute("COMMIT" if commits else "ROLLBACK")
    transaction.outcome = Outcome.COMMITTED if commits else Outcome.ROLLED_BACK


class Writers:
    def __init__(self, seed: int, disk_was_full: Callable[[], bool]) -> None:
        self._seed = seed
        self._disk_was_full = disk_was_full
        self._poison_numbers = itertools.count(-1, -1)
        self._transactions: list[Transaction] = []
        self._stopping = threading.Event()
        executor = ThreadPoolExecutor(WRITERS)
        self._sessions = [executor.submit(self._write, writer) for writer in range(WRITERS)]

    def stop(self) -> None:
        self._stopping.set()
        for session in self._sessions:
            session.result()

    def write_poison(self, kind: str) -> None:
        """Commits a transaction that has a poison event among ordinary ones."""

        def has_committed() -> bool:
            transaction = Transaction(next(self._poison_numbers))
            self._transactions.append(transaction)
            try:
                with closing(Database()) as database:
                    transact(database, transaction, self._chance_of(transaction.number), kind)
            except psycopg.Error as error:
                self._raise_unless_provoked(error)
            return bool(ask("SELECT true FROM receipt WHERE transaction = %s", transaction.number))

        wait_until("a poison event to commit", has_committed)

    def begun(self) -> int:
        return len(self._transactions)

    def committed_since(self, begun: int) -> list[Event]:
        """The events of transactions that began after begun() gave that, and have committed."""
        later = self._transactions[begun:]
        return [e for each in later if each.outcome == Outcome.COMMITTED for e in each.events]

    def outcomes(self) -> Counter[Outcome]:
        return Counter(transaction.outcome for transaction in self._transactions)

    def ledger(self, snapshots: int) -> Ledger:
        """Call it after stop(), with the server up."""
        with closing(Database()) as database:
            receipts = set(database.column("SELECT transaction FROM receipt"))
            rows = {
                Key(table, row_id): (stamp, note)
                for table in TABLES
                for row_id, stamp, note in database.rows(f"SELECT id, stamp, note FROM {table}")
            }
        ledger = Ledger({}, set(), rows, snapshots)
        for transaction in self._transactions:
            committed = transaction.number in receipts
            if transaction.outcome == (Outcome.ROLLED_BACK if committed else Outcome.COMMITTED):
                raise ServerError(f"the server contradicts its answer to {transaction}")
            ledger.rolled_back.update(transaction.undone_by_savepoint)
            if committed:
                ledger.committed.update(dict.fromkeys(transaction.events, transaction.number))
            else:
                ledger.rolled_back.update(transaction.events)
        # A crash can make the sequence repeat the stamps of work that never reached the WAL.
        ledger.rolled_back.difference_update(ledger.committed)
        return ledger

    def _write(self, writer: int) -> None:
        numbers = itertools.count(writer, WRITERS)
        while not self._stopping.wait(RECONNECT_SECONDS):
            try:
                with closing(Database()) as database:
                    for number in numbers:
                        chance = self._chance_of(number)
                        if self._stopping.wait(chance.uniform(0, LONGEST_PAUSE_SECONDS)):
                            return
                        self._transactions.append(transaction := Transaction(number))
                        transact(database, transaction, chance)
            except psycopg.Error as error:
                self._raise_unless_provoked(error)

    def _chance_of(self, number: int) -> random.Random:
        return random.Random(f"transaction {self._seed} {number}")

    def _raise_unless_provoked(self, error: psycopg.Error) -> None:
        """Only the loss of the server or a full disk may fail a write."""
        if isinstance(error, FULL_DISK_ERRORS) and self._disk_was_full():
            return
        is_lost = not error.sqlstate or error.sqlstate.startswith(("08", "57P"))
        if not (isinstance(error, psycopg.OperationalError) and is_lost):
            raise error
