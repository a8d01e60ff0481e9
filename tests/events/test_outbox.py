"""From a writer's transaction to the event log."""

import pytest

from harness.postgres import append
from harness.process import wait_until


def logged(database, count):
    """The ids in the log, in order, once it has that many."""
    sql = "SELECT id::text FROM lastro.events ORDER BY position"
    wait_until(lambda: len(database.query(sql)) >= count, f"{count} events in the log")
    return [id for (id,) in database.query(sql)]


@pytest.mark.threaded
def test_a_late_commit_is_delivered_and_a_rollback_is_not(start_serve, database):
    start_serve(EVENTS_POLL_MS=3_600_000)
    with database.connect() as late, database.connect() as undone:
        first = append(late, key="late")
        append(undone, key="undone")
        second = database.append(key="prompt")
        assert logged(database, 1) == [second]
        undone.rollback()
        late.commit()
    assert logged(database, 2) == [second, first]
    assert database.query("SELECT position FROM lastro.events ORDER BY 1") == [(1,), (2,)]
