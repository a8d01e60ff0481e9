/* Every setting and command option, once. The struct, the parser and --help come from here.
 *
 * A row is KIND(field, variable, groups, default, [least, most,] help). The flag is the field
 * with dashes. A row without a variable is a flag only. */
#pragma once

/* A command takes the rows of the groups that it names. */
enum settings_group {
    SETTINGS_COMMON = 1 << 0,
    SETTINGS_CLUSTER = 1 << 1,
    SETTINGS_SERVER = 1 << 2,
    SETTINGS_REPORT = 1 << 3,
    SETTINGS_DOCTOR = 1 << 4,
    SETTINGS_HOLDS = 1 << 5,
    SETTINGS_BENCH = 1 << 6,
    SETTINGS_SERVE = 1 << 7,
    SETTINGS_CLIENT = 1 << 8, /* Commands that call a running server. They take words too. */
    SETTINGS_DEAD_LETTERS = 1 << 9,
    SETTINGS_EVENTS = 1 << 10,
    SETTINGS_BOOKS = 1 << 11,
    SETTINGS_RECONCILE = 1 << 12,
    SETTINGS_MENDING = 1 << 13,
    SETTINGS_ADJUST = 1 << 14,
    SETTINGS_SUSPENSE = 1 << 15,
    SETTINGS_IMPORT = 1 << 16,
    SETTINGS_RESTORE = 1 << 17,
    SETTINGS_REBUILD = 1 << 18,
    SETTINGS_SIMULATE = 1 << 19,
    SETTINGS_PARTICIPANTS = 1 << 20,
};

/* clang-format off */
#define SETTINGS_TABLE(TEXT, NUMBER, ID, SWITCH) \
    TEXT(config, "LASTRO_CONFIG", SETTINGS_COMMON, NULL, \
         "file of NAME = value lines, which flags and the environment override") \
    TEXT(log_level, "LASTRO_LOG_LEVEL", SETTINGS_COMMON, "info", \
         "debug, info, warning, error or off") \
    SWITCH(json, NULL, SETTINGS_REPORT, "print the report, or the error in its place, as JSON") \
    \
    TEXT(tb_addresses, "TB_ADDRESSES", SETTINGS_CLUSTER, NULL, \
         "the cluster's replicas, in its own order: ports, addresses or host names") \
    ID(tb_cluster_id, "TB_CLUSTER_ID", SETTINGS_CLUSTER, "0", "the cluster's id") \
    TEXT(tb_client_library, "TB_CLIENT_LIBRARY", SETTINGS_CLUSTER, NULL, \
         "a libtb_client.so to load instead of the bundled one") \
    NUMBER(connect_timeout_ms, "CONNECT_TIMEOUT_MS", SETTINGS_CLUSTER, "10000", 1, 3600000, \
           "how long to wait for the ledger's first answer") \
    TEXT(data, "LASTRO_DATA", SETTINGS_SERVER | SETTINGS_HOLDS | SETTINGS_CLIENT | SETTINGS_REBUILD, NULL, \
         "directory of the embedded ledger, the generated token and a private PostgreSQL") \
    \
    TEXT(grpc_addr, "GRPC_ADDR", SETTINGS_SERVER, "127.0.0.1:50051", \
         "gRPC listener; :PORT means all interfaces, and off means none") \
    TEXT(http_addr, "HTTP_ADDR", SETTINGS_SERVER | SETTINGS_CLIENT, "127.0.0.1:8080", \
         "HTTP/JSON listener") \
    TEXT(metrics_addr, "METRICS_ADDR", SETTINGS_SERVER, "127.0.0.1:9464", \
         "listener for /metrics, /healthz and /readyz, which need no token") \
    TEXT(token, "LASTRO_TOKEN", SETTINGS_SERVER | SETTINGS_BENCH | SETTINGS_CLIENT, NULL, \
         "a bearer token with every scope") \
    TEXT(tokens_file, "LASTRO_TOKENS_FILE", SETTINGS_SERVER, NULL, \
         "file of named tokens and their scopes, reloaded on SIGHUP") \
    TEXT(tls_cert, "TLS_CERT", SETTINGS_SERVER, NULL, \
         "PEM certificate chain for the gRPC and HTTP listeners, reloaded on SIGHUP") \
    TEXT(tls_key, "TLS_KEY", SETTINGS_SERVER, NULL, "PEM private key of TLS_CERT") \
    TEXT(tls_client_ca, "TLS_CLIENT_CA", SETTINGS_SERVER, NULL, \
         "PEM authorities, one of which must have signed each caller's certificate") \
    NUMBER(max_connections, "MAX_CONNECTIONS", SETTINGS_SERVER, "16384", 1, 1000000, \
           "open connections on each listener") \
    NUMBER(request_timeout_ms, "REQUEST_TIMEOUT_MS", SETTINGS_SERVER, "10000", 1, 3600000, \
           "how long a caller may take to send a request or to take its reply") \
    NUMBER(idle_timeout_ms, "IDLE_TIMEOUT_MS", SETTINGS_SERVER, "300000", 1, 86400000, \
           "how long a silent connection stays open") \
    \
    TEXT(native_addr, "NATIVE_ADDR", SETTINGS_SERVER, "off", \
         "listener for TigerBeetle's own protocol") \
    TEXT(native_allowed_networks, "NATIVE_ALLOWED_NETWORKS", SETTINGS_SERVER, NULL, \
         "who may connect to NATIVE_ADDR, such as 10.0.0.0/8,::1; needed unless it is loopback") \
    SWITCH(native_read_only, "NATIVE_READ_ONLY", SETTINGS_SERVER, \
           "evict native clients that try to write") \
    NUMBER(native_reply_cache_mib, "NATIVE_REPLY_CACHE_MIB", SETTINGS_SERVER, "128", 2, 65536, \
           "MiB of replies kept for native clients' resends") \
    \
    NUMBER(max_inflight, "TB_GATEWAY_MAX_INFLIGHT", SETTINGS_SERVER, "16384", 1, 10000000, \
           "calls in flight before new ones are refused") \
    NUMBER(max_inflight_mib, "TB_GATEWAY_MAX_INFLIGHT_MIB", SETTINGS_SERVER, "128", 8, 65536, \
           "MiB of events and expected results in flight before new calls are refused") \
    NUMBER(write_deadline_ms, "WRITE_DEADLINE_MS", SETTINGS_SERVER, "10000", 1, 3600000, \
           "longest wait for a write") \
    NUMBER(read_deadline_ms, "READ_DEADLINE_MS", SETTINGS_SERVER | SETTINGS_HOLDS, "1500", 1, 3600000, \
           "longest wait for a read, retries included") \
    NUMBER(lookup_chunk, "LOOKUP_CHUNK", SETTINGS_SERVER, "500", 1, 8189, \
           "ids in each chunk of a lookup that allows chunks; larger lookups take the bulk lane") \
    \
    SWITCH(holds_monitor, "HOLDS_MONITOR", SETTINGS_SERVER, \
           "watch for stuck holds, and show them as metrics and at GET /v1/holds") \
    NUMBER(holds_interval_ms, "HOLDS_INTERVAL_MS", SETTINGS_SERVER, "60000", 1, 86400000, \
           "rest between the monitor's passes, each of which reads only what is new") \
    NUMBER(holds_age_s, "HOLDS_AGE_S", SETTINGS_SERVER | SETTINGS_HOLDS, "3600", 0, 4000000000, \
           "age at which an open pending transfer counts as stuck") \
    NUMBER(holds_lookback_s, "HOLDS_LOOKBACK_S", SETTINGS_SERVER | SETTINGS_HOLDS, "259200", \
           1, 4000000000, "how far back the scan for stuck holds starts") \
    NUMBER(holds_pause_ms, "HOLDS_PAUSE_MS", SETTINGS_SERVER | SETTINGS_HOLDS, "10", 0, 60000, \
           "rest between the scan's pages of 1,000 transfers") \
    NUMBER(holds_tracked_max, "HOLDS_TRACKED_MAX", SETTINGS_SERVER | SETTINGS_HOLDS, "100000", \
           2, 10000000, "open holds that the scan keeps in memory, at about 200 bytes each") \
    \
    TEXT(ispb, "LASTRO_ISPB", SETTINGS_SERVE, NULL, "your institution's ISPB") \
    TEXT(database_url, "DATABASE_URL", SETTINGS_SERVE | SETTINGS_REBUILD, NULL, \
         "PostgreSQL, as postgres://USER:PASSWORD@HOST/DATABASE; without it, --data runs one") \
    TEXT(database_listen_url, "DATABASE_LISTEN_URL", SETTINGS_SERVE, NULL, \
         "the same database, not through a pooler, for one connection that listens") \
    NUMBER(database_pool_size, "DATABASE_POOL_SIZE", SETTINGS_SERVE, "4", 1, 64, \
           "workers, each with a connection; the relay and the sinks have their own") \
    NUMBER(database_queue_max, "DATABASE_QUEUE_MAX", SETTINGS_SERVE, "16384", 1, 1000000, \
           "jobs of one kind that may wait for a worker before new ones are refused") \
    NUMBER(database_deadline_ms, "DATABASE_DEADLINE_MS", SETTINGS_SERVE, "5000", 1, 3600000, \
           "longest that a call may wait for a worker and the database") \
    NUMBER(database_start_timeout_ms, "DATABASE_START_TIMEOUT_MS", SETTINGS_SERVE | SETTINGS_REBUILD, "60000", 1, \
           3600000, "how long to wait for the database at start-up") \
    TEXT(postgres_bin_dir, "POSTGRES_BIN_DIR", SETTINGS_SERVE | SETTINGS_REBUILD, NULL, \
         "folder of initdb and postgres for the private database, if not Debian's") \
    \
    NUMBER(money_ledger, "MONEY_LEDGER", SETTINGS_SERVE, "986", 1, 4294967295, \
           "the ledger number of the money path's accounts; a database keeps its first") \
    NUMBER(reconcile_interval_ms, "RECONCILE_INTERVAL_MS", SETTINGS_SERVE, "60000", 0, 604800000, \
           "rest between passes of reconciliation; 0 runs only those that are asked for") \
    NUMBER(reconcile_duty_percent, "RECONCILE_DUTY_PERCENT", SETTINGS_SERVE, "10", 1, 100, \
           "the share of its time that such a pass spends working") \
    NUMBER(money_deadline_ms, "MONEY_DEADLINE_MS", SETTINGS_SERVE, "1500", 1, 3600000, \
           "longest that a call on the money path may take, PostgreSQL and the ledger included") \
    TEXT(cosif_accounts, "COSIF_ACCOUNTS", SETTINGS_SERVE, NULL, \
         "the COSIF code of each account of the books, as wallets=CODE,reserve=CODE and so on") \
    NUMBER(checkpoint_poll_ms, "CHECKPOINT_POLL_MS", SETTINGS_SERVE, "60000", 10, 3600000, \
           "how often to see whether a checkpoint of the books is due") \
    TEXT(wallet_branch, "WALLET_BRANCH", SETTINGS_SERVE, "0001", "the branch of new wallets") \
    NUMBER(return_window_days, "RETURN_WINDOW_DAYS", SETTINGS_SERVE, "90", 1, 3650, \
           "how long after its settlement a Pix can be returned") \
    NUMBER(med_caution_hours, "MED_CAUTION_HOURS", SETTINGS_SERVE, "72", 1, 87600, \
           "how long a cautionary block lasts; confirm it against the current rules") \
    NUMBER(med_fraud_days, "MED_FRAUD_DAYS", SETTINGS_SERVE, "11", 1, 3650, \
           "how long a fraud block lasts unless confirmed; confirm it likewise") \
    NUMBER(med_monitoring_days, "MED_MONITORING_DAYS", SETTINGS_SERVE, "90", 1, 3650, \
           "how long after its Pix a confirmed block lasts; confirm it likewise") \
    TEXT(night_limit, "NIGHT_LIMIT", SETTINGS_SERVE, "1000.00", \
         "most that an individual sends to individuals in a night, by default; confirm it likewise") \
    NUMBER(limit_raise_hours, "LIMIT_RAISE_HOURS", SETTINGS_SERVE, "24", 0, 8760, \
           "how long the raise of a wallet's limit waits; confirm it likewise") \
    TEXT(pix_in_fee, "PIX_IN_FEE", SETTINGS_SERVE, NULL, \
         "fee for a Pix received, such as 0.50, 1.25% or 0.50+1%; never more than the Pix") \
    TEXT(pix_out_fee, "PIX_OUT_FEE", SETTINGS_SERVE, NULL, "fee for a Pix sent over the rail") \
    TEXT(ted_in_fee, "TED_IN_FEE", SETTINGS_SERVE, NULL, "fee for a TED received") \
    TEXT(ted_out_fee, "TED_OUT_FEE", SETTINGS_SERVE, NULL, "fee for a TED sent over the rail") \
    TEXT(fee_splits, "FEE_SPLITS", SETTINGS_SERVE, NULL, \
         "up to six shares of each fee, such as 10%,2.5%, for the accounts split_1 to split_6") \
    SWITCH(mirror_legs, "MIRROR_LEGS", SETTINGS_SERVE, \
           "mirror money received and sent in a pair of memorandum accounts") \
    TEXT(ted_opens, "TED_OPENS", SETTINGS_SERVE, "06:30", \
         "when TEDs start to go on a business day, in São Paulo") \
    TEXT(ted_closes, "TED_CLOSES", SETTINGS_SERVE, "17:30", "when they stop") \
    TEXT(brcode_city, "BRCODE_CITY", SETTINGS_SERVE, "BRASIL", \
         "the city in a wallet's BR Codes, unless a request gives one") \
    NUMBER(key_lookup_timeout_ms, "KEY_LOOKUP_TIMEOUT_MS", SETTINGS_SERVE, "30000", 1, 3600000, \
           "how long the connector has to say whose a Pix key is, before the payment fails") \
    NUMBER(key_lookup_valid_ms, "KEY_LOOKUP_VALID_MS", SETTINGS_SERVE, "600000", 1, 39600000, \
           "how long the answer to a key look-up may be paid with") \
    TEXT(schedules_start, "SCHEDULES_START", SETTINGS_SERVE, "08:00", \
         "when a day's scheduled payments start to go, in São Paulo") \
    TEXT(schedules_retry, "SCHEDULES_RETRY", SETTINGS_SERVE, "18:00", \
         "when a scheduled Pix that was short of funds is tried again") \
    NUMBER(schedules_late_days, "SCHEDULES_LATE_DAYS", SETTINGS_SERVE, "7", 0, 365, \
           "how many days after its date a schedule that was missed may still go") \
    NUMBER(schedules_per_s, "SCHEDULES_PER_S", SETTINGS_SERVE, "3500", 1, 1000000, \
           "the most schedules tried in a second, which leaves room for live payments") \
    NUMBER(rail_inquiry_ms, "RAIL_INQUIRY_MS", SETTINGS_SERVE, "60000", 1, 86400000, \
           "how long a payment waits for its verdict before it is stuck and is asked about") \
    TEXT(sandbox_clock, "SANDBOX_CLOCK", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, \
         "for tests only: starts the money path's clock at this instant, and lets the API move it") \
    \
    NUMBER(events_poll_ms, "EVENTS_POLL_MS", SETTINGS_SERVE, "1000", 1, 3600000, \
           "how often to look at the outbox when nothing has woken the relay") \
    NUMBER(events_lease_ms, "EVENTS_LEASE_MS", SETTINGS_SERVE, "5000", 100, 3600000, \
           "how long a silent instance keeps a sink before another takes it over") \
    NUMBER(events_retention_s, "EVENTS_RETENTION_S", SETTINGS_SERVE, "604800", 0, 4000000000, \
           "how long delivered events are kept for replay") \
    \
    TEXT(nats_url, "NATS_URL", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, \
         "NATS servers with JetStream, as nats://HOST:4222 or tls://HOST:4222, with commas") \
    TEXT(nats_user, "NATS_USER", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "user name for NATS") \
    TEXT(nats_password, "NATS_PASSWORD", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "password of NATS_USER") \
    TEXT(nats_token, "NATS_TOKEN", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "token for NATS") \
    TEXT(nats_creds, "NATS_CREDS", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "a NATS .creds file") \
    TEXT(nats_ca, "NATS_CA", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, \
         "PEM authorities to trust for NATS besides the system's; it makes TLS required") \
    TEXT(nats_cert, "NATS_CERT", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "PEM certificate to show to NATS") \
    TEXT(nats_key, "NATS_KEY", SETTINGS_SERVE | SETTINGS_SIMULATE, NULL, "PEM private key of NATS_CERT") \
    NUMBER(nats_replicas, "NATS_REPLICAS", SETTINGS_SERVE | SETTINGS_SIMULATE, "1", 1, 5, \
           "replicas of each stream that lastro creates") \
    TEXT(nats_events_stream, "NATS_EVENTS_STREAM", SETTINGS_SERVE | SETTINGS_SIMULATE, "LASTRO_EVENTS", \
         "the stream that holds published events; it is created if it is missing") \
    TEXT(nats_events_subjects, "NATS_EVENTS_SUBJECTS", SETTINGS_SERVE | SETTINGS_SIMULATE, "lastro.events.{type}", \
         "the subject of events, after any rules such as order.*=shop.orders, with commas") \
    NUMBER(nats_publish_attempts, "NATS_PUBLISH_ATTEMPTS", SETTINGS_SERVE, "12", 1, 1000, \
           "tries before an event that JetStream will not take becomes a dead letter") \
    NUMBER(nats_publish_retry_ms, "NATS_PUBLISH_RETRY_MS", SETTINGS_SERVE, "1000", 1, 600000, \
           "the first delay between those tries, which doubles up to 10 minutes") \
    TEXT(webhook_allowed_networks, "WEBHOOK_ALLOWED_NETWORKS", SETTINGS_SERVE, NULL, \
         "networks that webhooks may reach although they are private, and over plain HTTP") \
    TEXT(webhook_ca, "WEBHOOK_CA", SETTINGS_SERVE, NULL, \
         "PEM authorities to trust for webhooks besides the system's") \
    NUMBER(webhook_window, "WEBHOOK_WINDOW", SETTINGS_SERVE, "32", 1, 256, \
           "deliveries in flight to each endpoint") \
    NUMBER(webhook_timeout_ms, "WEBHOOK_TIMEOUT_MS", SETTINGS_SERVE, "15000", 10, 300000, \
           "how long one attempt may take, connecting included") \
    NUMBER(webhook_attempts, "WEBHOOK_ATTEMPTS", SETTINGS_SERVE, "24", 1, 1000, \
           "tries before a delivery becomes a dead letter") \
    NUMBER(webhook_retry_ms, "WEBHOOK_RETRY_MS", SETTINGS_SERVE, "5000", 1, 21600000, \
           "the first delay between those tries, which doubles up to 6 hours") \
    NUMBER(webhook_log_retention_s, "WEBHOOK_LOG_RETENTION_S", SETTINGS_SERVE, "604800", 0, 4000000000, \
           "how long the delivery log keeps each attempt") \
    \
    TEXT(nats_inbox_stream, "NATS_INBOX_STREAM", SETTINGS_SERVE | SETTINGS_SIMULATE, "LASTRO_RAIL", \
         "the stream that holds the rail connector's messages; it is created if it is missing") \
    TEXT(nats_inbox_subject, "NATS_INBOX_SUBJECT", SETTINGS_SERVE | SETTINGS_SIMULATE, "lastro.rail.>", \
         "the subject of those messages, which may have wildcards") \
    TEXT(nats_inbox_consumer, "NATS_INBOX_CONSUMER", SETTINGS_SERVE, "lastro-inbox", \
         "the durable consumer that all instances share; it is created if it is missing") \
    NUMBER(nats_inbox_ack_wait_ms, "NATS_INBOX_ACK_WAIT_MS", SETTINGS_SERVE, "15000", 100, 3600000, \
           "how long a new consumer waits for a silent instance before it delivers again") \
    NUMBER(inbox_attempts, "INBOX_ATTEMPTS", SETTINGS_SERVE, "5", 1, 1000, \
           "tries before a message that meets an uncatalogued error becomes a dead letter") \
    NUMBER(inbox_retry_ms, "INBOX_RETRY_MS", SETTINGS_SERVE, "1000", 1, 600000, \
           "delay before JetStream delivers a failed message again; it doubles with each try used") \
    \
    TEXT(public_addr, "PUBLIC_ADDR", SETTINGS_SERVE, "off", \
         "listener for the public: sign-up, login and each person's own wallet") \
    TEXT(public_tls_cert, "PUBLIC_TLS_CERT", SETTINGS_SERVE, NULL, \
         "PEM certificate chain for that listener, if not TLS_CERT; reloaded on SIGHUP") \
    TEXT(public_tls_key, "PUBLIC_TLS_KEY", SETTINGS_SERVE, NULL, "PEM private key of PUBLIC_TLS_CERT") \
    TEXT(public_cors_origins, "PUBLIC_CORS_ORIGINS", SETTINGS_SERVE, NULL, \
         "pages that may call it from a browser, such as https://app.example.com, with commas") \
    TEXT(public_proxies, "PUBLIC_PROXIES", SETTINGS_SERVE, NULL, \
         "networks of the proxies in front of it, whose X-Forwarded-For is believed") \
    NUMBER(session_lifetime_s, "SESSION_LIFETIME_S", SETTINGS_SERVE, "43200", 1, 2592000, \
           "how long a login lasts") \
    NUMBER(password_processes, "PASSWORD_PROCESSES", SETTINGS_SERVE, "2", 1, 64, \
           "processes that hash passwords, with 19 MiB each") \
    SWITCH(password_full_priority, "PASSWORD_FULL_PRIORITY", SETTINGS_SERVE, \
           "let them compete for the processors, on a machine that carries no payments") \
    NUMBER(password_queue_max, "PASSWORD_QUEUE_MAX", SETTINGS_SERVE, "1024", 1, 16384, \
           "passwords from one network or event that may wait to be hashed") \
    NUMBER(limit_signups, "LIMIT_SIGNUPS", SETTINGS_SERVE, "5", 1, 1000000, \
           "sign-ups a minute from one network, without a device token or pass") \
    NUMBER(limit_logins, "LIMIT_LOGINS", SETTINGS_SERVE, "20", 1, 1000000, \
           "logins a minute from one network, without a device token or pass") \
    NUMBER(limit_devices, "LIMIT_DEVICES", SETTINGS_SERVE, "5", 1, 1000000, \
           "device tokens a minute for one network") \
    NUMBER(limit_failures, "LIMIT_FAILURES", SETTINGS_SERVE, "10", 1, 1000000, \
           "failed logins an hour on one account: for each known device, and for all others together") \
    NUMBER(limit_calls, "LIMIT_CALLS", SETTINGS_SERVE, "120", 1, 1000000, \
           "calls a minute by one signed-in person, on each instance") \
    \
    TEXT(url, "LASTRO_URL", SETTINGS_CLIENT, NULL, \
         "the running server, as http:// or https://HOST:PORT; without it, HTTP_ADDR") \
    TEXT(state, NULL, SETTINGS_DEAD_LETTERS, "open", "open, replayed, discarded or all") \
    TEXT(source, NULL, SETTINGS_DEAD_LETTERS, NULL, "only the letters of inbox, or of this sink") \
    TEXT(reason, NULL, SETTINGS_DEAD_LETTERS | SETTINGS_MENDING | SETTINGS_BOOKS | \
         SETTINGS_IMPORT | SETTINGS_RESTORE | SETTINGS_REBUILD | SETTINGS_EVENTS | \
         SETTINGS_RECONCILE | SETTINGS_PARTICIPANTS, NULL, \
         "why it is done, for the record; in dead-letters list and --all, only those with this code") \
    TEXT(event_type, NULL, SETTINGS_DEAD_LETTERS, NULL, "only those of this event") \
    NUMBER(limit, NULL, SETTINGS_DEAD_LETTERS | SETTINGS_RECONCILE, "100", 1, 1000, "items in a page") \
    NUMBER(after, NULL, SETTINGS_DEAD_LETTERS | SETTINGS_RECONCILE, "0", 0, INT64_MAX, \
           "where the last page ended") \
    SWITCH(all, NULL, SETTINGS_DEAD_LETTERS, \
           "replay every open letter that the filters match, in place of one ID") \
    SWITCH(raw, NULL, SETTINGS_DEAD_LETTERS, "show only the exact bytes, to a file or a pipe") \
    TEXT(note, NULL, SETTINGS_DEAD_LETTERS | SETTINGS_PARTICIPANTS, NULL, \
         "why it is done, in place of --reason, which dead-letters replay --all takes as a filter") \
    TEXT(cut_over, NULL, SETTINGS_IMPORT, NULL, \
         "the instant as of which existing ledger accounts are adopted") \
    TEXT(through, NULL, SETTINGS_RESTORE, NULL, "adopt up to this timestamp, which show prints") \
    TEXT(skip, NULL, SETTINGS_RESTORE, NULL, "leave the chain with this id out of the records") \
    SWITCH(dry_run, NULL, SETTINGS_IMPORT | SETTINGS_RESTORE | SETTINGS_REBUILD | \
           SETTINGS_PARTICIPANTS | SETTINGS_RECONCILE | SETTINGS_MENDING | SETTINGS_BOOKS, \
           "say what would change, and change nothing") \
    TEXT(from, NULL, SETTINGS_BOOKS, NULL, "the first day of a statement") \
    TEXT(to, NULL, SETTINGS_BOOKS, NULL, "its last day") \
    NUMBER(from_position, NULL, SETTINGS_EVENTS, "0", 0, INT64_MAX, "the first event to replay") \
    \
    SWITCH(full, NULL, SETTINGS_RECONCILE, "trace every transfer again, not only the new ones") \
    TEXT(finding_kind, NULL, SETTINGS_RECONCILE, NULL, "list only the findings of this kind") \
    SWITCH(closed_too, NULL, SETTINGS_RECONCILE, "list closed findings as well as open ones") \
    TEXT(day, NULL, SETTINGS_RECONCILE | SETTINGS_SIMULATE, NULL, "the day in São Paulo, such as 2027-03-01") \
    TEXT(as_of, NULL, SETTINGS_RECONCILE, NULL, \
         "for a day that is not over, the instant at which its statement was drawn") \
    TEXT(idempotency_key, NULL, SETTINGS_MENDING, NULL, \
         "a name for what is posted, so that it happens once however often it is run") \
    NUMBER(finding, NULL, SETTINGS_ADJUST, "0", 0, INT64_MAX, "the number of the finding to mend") \
    TEXT(keep, NULL, SETTINGS_ADJUST, NULL, "which of the two is right: records or ledger") \
    SWITCH(write_off, NULL, SETTINGS_ADJUST, "let the sink bear what cannot be taken back") \
    TEXT(wallet, NULL, SETTINGS_ADJUST | SETTINGS_SUSPENSE, NULL, "the wallet's id") \
    TEXT(account, NULL, SETTINGS_ADJUST, NULL, "instead of a wallet, an account such as fees") \
    TEXT(credit, NULL, SETTINGS_ADJUST, NULL, "without a finding: reais to add, such as 10.50") \
    TEXT(debit, NULL, SETTINGS_ADJUST, NULL, "without a finding: reais to take") \
    TEXT(return_reason, NULL, SETTINGS_SUSPENSE, NULL, "the rail's code for why it goes back") \
    \
    NUMBER(seed, NULL, SETTINGS_SIMULATE, "1", 0, UINT64_MAX, "what every choice derives from") \
    TEXT(memory, NULL, SETTINGS_SIMULATE, NULL, \
         "file in which the rail remembers across restarts, and from which statements come") \
    TEXT(listen, NULL, SETTINGS_SIMULATE, "127.0.0.1:8090", \
         "without NATS_URL, where the rail takes lastro's webhooks") \
    SWITCH(play_money, NULL, SETTINGS_SIMULATE, \
           "run although lastro has payments already: none of its money is real") \
    NUMBER(open_wallets, NULL, SETTINGS_SIMULATE, "0", 0, 20000, \
           "wallets to open first, which are the same ones in every run") \
    NUMBER(incoming_rate, NULL, SETTINGS_SIMULATE, "0", 0, 1000000, \
           "Pix, TEDs and returns that the rail brings each second") \
    NUMBER(caller_rate, NULL, SETTINGS_SIMULATE, "0", 0, 1000000, \
           "payments, schedules, returns and blocks that callers ask for each second") \
    NUMBER(count, NULL, SETTINGS_SIMULATE, "0", 0, INT64_MAX, \
           "how many each of those two rates makes in all; 0 is no limit") \
    NUMBER(delay_ms, NULL, SETTINGS_SIMULATE, "0", 0, 3600000, \
           "each message waits for up to this long, which also reorders them") \
    NUMBER(reject_percent, NULL, SETTINGS_SIMULATE, "0", 0, 100, \
           "payments that are rejected, and keys that are not found") \
    NUMBER(duplicate_percent, NULL, SETTINGS_SIMULATE, "0", 0, 100, "messages that are sent twice") \
    NUMBER(silent_percent, NULL, SETTINGS_SIMULATE, "0", 0, 100, \
           "verdicts that are told only when lastro inquires") \
    NUMBER(lost_percent, NULL, SETTINGS_SIMULATE, "0", 0, 100, \
           "requests that the rail never sees, and refuses when lastro inquires") \
    NUMBER(stuck_percent, NULL, SETTINGS_SIMULATE, "0", 0, 100, \
           "payments of which the rail says nothing, even when lastro inquires") \
    \
    TEXT(profile, NULL, SETTINGS_BENCH, "steady", "steady, burst, compare or audit") \
    TEXT(operation, NULL, SETTINGS_BENCH, "lookup_accounts", \
         "lookup_accounts, lookup_transfers or create_transfers") \
    SWITCH(allow_writes, NULL, SETTINGS_BENCH, \
           "create the run's own accounts and transfers, which stay in the ledger for good") \
    TEXT(gateway, NULL, SETTINGS_BENCH, NULL, \
         "grpc://, grpcs://, http:// or https://HOST:PORT; without it, calls go to TB_ADDRESSES") \
    NUMBER(connections, NULL, SETTINGS_BENCH, "0", 0, 20000, \
           "connections to the gateway; 0 is one a call in flight, up to 16 for gRPC or 256 for HTTP") \
    TEXT(ca, NULL, SETTINGS_BENCH | SETTINGS_CLIENT, NULL, \
         "PEM authorities to trust in place of the system's") \
    TEXT(cert, NULL, SETTINGS_BENCH | SETTINGS_CLIENT, NULL, "PEM certificate to show to the gateway") \
    TEXT(key, NULL, SETTINGS_BENCH | SETTINGS_CLIENT, NULL, "PEM private key of --cert") \
    NUMBER(sessions, NULL, SETTINGS_BENCH, "1", 1, 1000, "official clients that share direct calls") \
    SWITCH(one_per_request, NULL, SETTINGS_BENCH, \
           "give each session one call at a time, so that the client merges none") \
    NUMBER(concurrency, NULL, SETTINGS_BENCH, "0", 0, 1000000, \
           "most calls in flight; 0 is 64, or 65536 with --rate or a burst, or 1 to compare") \
    NUMBER(rate, NULL, SETTINGS_BENCH, "0", 0, 100000000, \
           "calls a second, each timed from when it was due; 0 starts a call when another ends") \
    NUMBER(calls, NULL, SETTINGS_BENCH, "0", 0, 4000000000, "stop after this many calls") \
    NUMBER(duration_ms, NULL, SETTINGS_BENCH, "0", 0, 86400000, \
           "stop after this long; 0 is 10 s, or no limit with --calls") \
    NUMBER(warmup_ms, NULL, SETTINGS_BENCH, "0", 0, 3600000, \
           "leave the start of the run out of its rate and latencies") \
    NUMBER(burst_ms, NULL, SETTINGS_BENCH, "100", 0, 3600000, "time over which a burst's calls start") \
    NUMBER(timeout_ms, NULL, SETTINGS_BENCH, "0", 0, 3600000, \
           "each call's deadline; 0 tells the gateway none, and waits 30 s") \
    NUMBER(events, NULL, SETTINGS_BENCH, "0", 0, 8189, "transfers or ids in a call; 0 is one chain") \
    NUMBER(chain, NULL, SETTINGS_BENCH, "1", 1, 2000, "transfers in each linked chain") \
    NUMBER(invalid_every, NULL, SETTINGS_BENCH, "0", 0, 4000000000, \
           "end every Nth chain with a transfer that the ledger must refuse") \
    SWITCH(bulk, NULL, SETTINGS_BENCH, "mark calls for the bulk lane") \
    SWITCH(allow_chunks, NULL, SETTINGS_BENCH, "let the gateway split lookups") \
    NUMBER(accounts, NULL, SETTINGS_BENCH, "10000", 2, 10000000, \
           "accounts that the run creates and picks among") \
    NUMBER(sample, NULL, SETTINGS_BENCH, "10000", 1, 10000000, \
           "how many of the newest records lookups pick among") \
    NUMBER(ledger, NULL, SETTINGS_BENCH, "4000000000", 1, 4294967295, \
           "ledger number of the run's accounts and transfers") \
    NUMBER(run_id, NULL, SETTINGS_BENCH, "0", 0, UINT64_MAX, \
           "what every id and amount derives from; 0 makes a new one from the time") \
    SWITCH(audit, NULL, SETTINGS_BENCH, "afterwards, check every answer against the ledger") \
    SWITCH(resubmit, NULL, SETTINGS_BENCH, \
           "send an earlier run's transfers again, with an audit before and after") \
    \
    NUMBER(instances, NULL, SETTINGS_DOCTOR, "1", 1, 1000, \
           "how many lastro instances share the cluster") \
    NUMBER(surge_percent, NULL, SETTINGS_DOCTOR, "100", 0, 1000, \
           "new instances that a deploy starts before old ones stop, as a share of --instances") \
    NUMBER(other_clients, NULL, SETTINGS_DOCTOR, "0", 0, 100000, \
           "TigerBeetle clients that reach the cluster without lastro") \
    NUMBER(replica_connections, NULL, SETTINGS_DOCTOR, "0", 0, 1000, \
           "client connections that a replica takes; 0 is 32, or 8 if its batch limit shows --development")
/* clang-format on */
