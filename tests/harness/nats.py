"""nats-server with JetStream on loopback, and its official Python client behind blocking calls."""

import shutil

import nats
from nats.js import api
from nats.js.errors import NotFoundError

from harness.process import LoopThread, Process, free_port, wait_until


class Nats(Process):
    """A server. Use it in a `with`. `configuration` is more lines for its file, and the keywords
    are for the client, such as user and password."""

    def __init__(self, directory, configuration="", **client_options):
        directory.mkdir(parents=True, exist_ok=True)
        self.store = directory / "nats"
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.client_options = client_options
        file = directory / "nats.conf"
        file.write_text(
            f'listen: "127.0.0.1:{self.port}"\n'
            f'jetstream {{ store_dir: "{self.store}" }}\n{configuration}\n'
        )
        super().__init__(["/usr/sbin/nats-server", "-c", file], directory / "nats.log")
        self._client = None

    def __enter__(self):
        self._loop = LoopThread()
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self._loop.close()

    def start(self):
        return self.spawn_until_logged("Server is ready")

    def kill(self):
        if self._client is not None:
            self._loop.run(self._client.close())
            self._client = None
        super().kill()

    def wipe(self):
        """Loses all that was stored, as a power cut may. The server must be down."""
        shutil.rmtree(self.store)

    def run(self, function):
        """Awaits function(client) and returns its result."""
        if self._client is None:
            self._client = self._loop.run(nats.connect(self.url, **self.client_options))
        return self._loop.run(function(self._client))

    def jetstream(self, method, *arguments, **options):
        """Calls a method of the client's JetStream context, such as publish or add_stream."""
        return self.run(
            lambda client: getattr(client.jetstream(timeout=30), method)(*arguments, **options)
        )

    def count(self, stream="LASTRO_EVENTS"):
        """How many messages the stream holds, or 0 if it does not exist."""
        try:
            return self.jetstream("stream_info", stream).state.messages
        except NotFoundError:
            return 0

    def messages(self, at_least=0, stream="LASTRO_EVENTS"):
        """Waits for that many messages, and returns all that the stream holds, in order."""
        wait_until(lambda: self.count(stream) >= at_least, f"{at_least} messages in {stream}", 60)
        count = self.count(stream)

        async def read(client):
            jetstream = client.jetstream(timeout=30)
            # Nothing is acknowledged, and a slow read must neither be sent the first ones again
            # nor lose its consumer.
            config = api.ConsumerConfig(
                ack_policy=api.AckPolicy.EXPLICIT,
                max_ack_pending=-1,
                ack_wait=3600,
                inactive_threshold=3600,
            )
            consumer = await jetstream.add_consumer(stream, config)
            subscription = await jetstream.pull_subscribe_bind(consumer.name, stream)
            messages = []
            while len(messages) < count:
                messages += await subscription.fetch(min(count - len(messages), 2000), timeout=30)
            assert len({message.metadata.sequence.stream for message in messages}) == count
            await subscription.unsubscribe()
            return messages

        return self.run(read) if count else []
