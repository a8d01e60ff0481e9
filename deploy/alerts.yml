# Prometheus alert rules for lastro. `page` needs somebody now; `ticket` can wait for the morning.
# They expect the scrape job to be called lastro. Each has a case in alerts_test.yml.
groups:
  - name: lastro-gateway
    rules:
      - alert: LastroDown
        expr: up{job="lastro"} == 0 or absent(up{job="lastro"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: lastro cannot be scraped. Read the last line of its log.
      - alert: LastroLedgerUnreachable
        expr: tbgw_breaker_state > 0 or tbgw_lane_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A lane cannot reach the ledger. Run lastro doctor on that machine.
      - alert: LastroUnknownOutcomes
        expr: increase(tbgw_unknown_total[5m]) > 0
        labels: {severity: page}
        annotations:
          summary: Writes ended unknown. Their callers must send the same ids again.
      - alert: LastroStorageFailing
        expr: increase(tbgw_errors_total{code="storage_failed"}[5m]) > 0
        labels: {severity: page}
        annotations:
          summary: The embedded ledger cannot write. Check its disk.
      - alert: LastroSessionsEvicted
        expr: increase(tbgw_client_recreations_total[1h]) > 2
        labels: {severity: page}
        annotations:
          summary: Sessions keep dying. Count the cluster's clients.
      - alert: LastroOverloaded
        expr: increase(tbgw_errors_total{code="overloaded"}[2m]) > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: An in-flight limit is refusing calls.
      - alert: LastroConnectionsRefused
        expr: increase(lastro_connections_dropped_total{reason=~"max_connections|open_files"}[5m]) > 0
        labels: {severity: page}
        annotations:
          summary: Connections are refused. Raise MAX_CONNECTIONS or the limit on open files.
      - alert: LastroSlow
        # Prometheus 3 stores the edge as 600.0.
        expr: >
          sum without (operation, le) (rate(tbgw_rpc_duration_ms_bucket{le=~"600|600.0"}[5m]))
          / sum without (operation) (rate(tbgw_rpc_duration_ms_count[5m])) < 0.99
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Over 1% of calls take more than 600 ms. Compare the ledger's round trip.
      - alert: LastroStuckHolds
        expr: tbgw_stuck_holds != 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Money is held past its age, or the scan is failing. Run lastro holds.

  - name: lastro-events
    rules:
      - alert: LastroDatabaseUnreachable
        expr: lastro_db_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: PostgreSQL is not answering.
      - alert: LastroDatabaseOverloaded
        expr: increase(lastro_db_jobs_total{end=~"overloaded|expired"}[2m]) > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Calls are refused while they wait for a database worker.
      - alert: LastroNatsUnreachable
        expr: lastro_jetstream_connected == 0 or lastro_inbox_connected == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: JetStream is out of reach, so messages to and from the rail wait.
      - alert: LastroEventsLate
        expr: max without (instance) (lastro_events_oldest_age_ms{stage=~"outbox|jetstream"}) > 60e3
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Events have waited over a minute to be published. Run lastro events sinks.
      - alert: LastroDeliveriesLate
        expr: max without (instance) (lastro_events_oldest_age_ms{stage!~"outbox|jetstream"}) > 900e3
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: A webhook or a retried event has waited over 15 minutes.
      - alert: LastroDeadLetters
        expr: max without (instance) (lastro_dead_letters_open) > 0
        labels: {severity: page}
        annotations:
          summary: Messages could not be handled, and may carry money. Run lastro dead-letters list.

  - name: lastro-money
    rules:
      - alert: LastroFindingsOpen
        expr: max without (instance) (lastro_findings_open) > 0
        labels: {severity: page}
        annotations:
          summary: The records differ from the ledger or the rail. Run lastro reconcile findings.
      - alert: LastroNotReconciling
        expr: time() - max without (instance) (lastro_reconciled_timestamp_seconds > 0) > 6 * 3600
        labels: {severity: ticket}
        annotations:
          summary: No pass of reconciliation has ended for six hours. Run lastro reconcile.
      - alert: LastroBooksHalted
        expr: max without (instance) (lastro_books_halted) > 0
        labels: {severity: page}
        annotations:
          summary: No wallet can make a payment. Open /console to see why.
      - alert: LastroPaymentsStuck
        expr: max without (instance) (lastro_payments_stuck) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Payments wait for the rail or the ledger. Check the connector, then lastro stuck list.
      - alert: LastroMoneyAlert
        # A code's series may begin at 1, which increase() would miss.
        expr: >
          increase(lastro_money_alerts_total{code!="suspense"}[15m]) > 0
          or (lastro_money_alerts_total{code!="suspense"} > 0
              unless lastro_money_alerts_total offset 15m)
        labels: {severity: page}
        annotations:
          summary: A payment or a wallet needs a person. The log and the alert.raised event name it.
      - alert: LastroCreditsInSuspense
        expr: increase(lastro_money_alerts_total{code="suspense"}[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: Settled money could reach no wallet. Run lastro suspense list.
      - alert: LastroPaymentsFailing
        # The margin, 12 in ten minutes, spares a quiet night's few.
        expr: >
          sum without (instance, state) (rate(lastro_payments_total{state="failed"}[10m]))
          > sum without (instance, state) (rate(lastro_payments_total{state="settled"}[10m])) + 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: More payments fail than settle. Read their reasons in /console.
      - alert: LastroSchedulesLate
        expr: max without (instance) (lastro_schedules_late_seconds) > 1800
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Scheduled payments are half an hour behind. Check SCHEDULES_PER_S and the database.

  - name: lastro-public
    rules:
      - alert: LastroPasswordsShed
        expr: increase(lastro_passwords_shed_total[2m]) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: People cannot sign up or sign in, because their passwords wait too long to be hashed.
      - alert: LastroRateLimitsRefusing
        expr: >
          sum without (instance, verdict) (rate(lastro_limit_decisions_total{verdict="refused"}[5m]))
          > sum without (instance, verdict) (rate(lastro_limit_decisions_total{verdict="admitted"}[5m])) + 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Most requests for an action are refused. It is abuse, or a crowd that needs a venue event.
