"""Plays the rail connector and the operator against the inbox."""

import asyncio
import json

from harness.http_client import HttpLedger
from harness.process import wait_until

STREAM = "LASTRO_RAIL"
CONSUMER = "lastro-inbox"
SUBJECT = "lastro.rail.events"


def echo(id, **fields):
    return json.dumps({"event": "rail.echo", "id": id, **fields}).encode()


class Rail(HttpLedger):
    """An HTTP client for the inbox and its dead letters."""

    def send(self, message):
        return self.http.post("/v1/rail/events", content=message)

    def letters(self, **filters):
        return self.http.get("/v1/dead-letters", params=filters).json()["dead_letters"]

    def letter(self, id):
        return self.http.get(f"/v1/dead-letters/{id}").json()


def publish(nats, messages):
    async def all_at_once(client):
        jetstream = client.jetstream(timeout=30)
        await asyncio.gather(*(jetstream.publish(SUBJECT, each) for each in messages))

    nats.run(all_at_once)


def unacknowledged(nats):
    consumer = nats.jetstream("consumer_info", STREAM, CONSUMER)
    return consumer.num_pending + consumer.num_ack_pending


def wait_for_acknowledgements(nats):
    wait_until(lambda: unacknowledged(nats) == 0, "every message to be acknowledged", 60)


def wait_for_consumer(server):
    wait_until(lambda: server.metric("lastro_inbox_connected"), "the inbox to connect")


def announced(database, type):
    """The payloads of the committed events of a type, in the outbox or past it."""
    sql = """SELECT payload::json FROM lastro.outbox WHERE type = %s
             UNION ALL SELECT payload::json FROM lastro.events WHERE type = %s"""
    return [payload for (payload,) in database.query(sql, type, type)]


def echoed(database):
    return sorted(event["id"] for event in announced(database, "rail.echoed"))


def break_effects(database, id, sqlstate):
    """Has the database refuse the effect of one echo, until `mend_effects`."""
    database.alter(f"""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE 'refused by the test' USING ERRCODE = '{sqlstate}'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON lastro.outbox FOR EACH ROW
            WHEN (NEW.key = '{id}') EXECUTE FUNCTION refuse();
        CREATE TRIGGER refuse BEFORE INSERT ON lastro.events FOR EACH ROW
            WHEN (NEW.key = '{id}') EXECUTE FUNCTION refuse()""")


def mend_effects(database):
    database.alter("DROP FUNCTION refuse CASCADE")
