// The peer of ./dev bench events: graphile-worker with its batching on, whose one task is to hand
// each job to the sink and wait for the answer. With "migrate" it only installs its schema.
import { Logger, run, runMigrations } from "graphile-worker";
import { connect } from "nats";

const { DATABASE_URL, NATS_URL, CONCURRENCY } = process.env;
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

async function jetstreamTask() {
  const jetstream = (await connect({ servers: NATS_URL, noAsyncTraces: true })).jetstream();
  return (payload, { job }) =>
    jetstream.publish("lastro.events.order.placed", JSON.stringify(payload), { msgID: job.id });
}

if (process.argv[2] === "migrate") {
  await runMigrations({ connectionString: DATABASE_URL, logger });
} else {
  const task = await jetstreamTask();
  await run({
    logger,
    taskList: { deliver: async (payload, helpers) => void (await task(payload, helpers)) },
    preset: {
      worker: {
        connectionString: DATABASE_URL,
        concurrentJobs: Number(CONCURRENCY),
        maxPoolSize: 4,
        localQueue: { size: 4 * Number(CONCURRENCY) },
        completeJobBatchDelay: 50,
        failJobBatchDelay: 250,
      },
    },
  });
  console.log("ready");
}
