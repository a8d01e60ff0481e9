// The peer of ./dev bench events: graphile-worker with its batching on, whose one task is to hand
// each job to the sink and wait for the answer. With "migrate" it only installs its schema.
import { createHmac, createSecretKey } from "node:crypto";
import { Logger, run, runMigrations } from "graphile-worker";
import { connect } from "nats";
import { Pool } from "undici";

const { DATABASE_URL, NATS_URL, WEBHOOK_URL, WEBHOOK_SECRET, CONCURRENCY } = process.env;
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));

async function jetstreamTask() {
  const jetstream = (await connect({ servers: NATS_URL, noAsyncTraces: true })).jetstream();
  return (payload, { job }) =>
    jetstream.publish("lastro.events.order.placed", JSON.stringify(payload), { msgID: job.id });
}

// dispatch() is undici's lowest level, and its fastest.
function webhookTask() {
  const pool = new Pool(WEBHOOK_URL, { connections: 32 });
  const key = createSecretKey(WEBHOOK_SECRET.slice("whsec_".length), "base64");
  return (payload, { job }) =>
    new Promise((resolve, reject) => {
      const body = JSON.stringify(payload);
      const now = String(Math.floor(Date.now() / 1000));
      const code = createHmac("sha256", key).update(`${job.id}.${now}.${body}`).digest("base64");
      const headers = {
        "content-type": "application/json",
        "webhook-id": job.id,
        "webhook-timestamp": now,
        "webhook-signature": `v1,${code}`,
      };
      pool.dispatch(
        { method: "POST", path: "/", headers, body },
        {
          onConnect() {},
          onHeaders: (status) => status < 300 || reject(new Error(`status ${status}`)),
          onData() {},
          onComplete: resolve,
          onError: reject,
        },
      );
    });
}

if (process.argv[2] === "migrate") {
  await runMigrations({ connectionString: DATABASE_URL, logger });
} else {
  const task = WEBHOOK_URL ? webhookTask() : await jetstreamTask();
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
