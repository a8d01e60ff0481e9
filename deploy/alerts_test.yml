# promtool test rules alerts_test.yml
# Series have a sample a minute. Each case has a time when its alert is quiet and one when it fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: A lost instance
    interval: 1m
    input_series:
      - {series: 'up{job="lastro", instance="a"}', values: 1x4 0x20}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDown", alertstate="firing"})
        eval_time: 6m
      - {expr: *firing, eval_time: 8m, exp_samples: [{value: 1}]}
  - name: A job that is not scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x20}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDown", alertstate="firing"})
        eval_time: 1m
      - {expr: *firing, eval_time: 3m, exp_samples: [{value: 1}]}
  - name: An open breaker
    interval: 1m
    input_series:
      - {series: 'tbgw_breaker_state', values: 0 2 0 0 0 2x9}
      - {series: 'tbgw_lane_up', values: 1x14}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroLedgerUnreachable", alertstate="firing"})
        eval_time: 2m
      - {expr: *firing, eval_time: 7m, exp_samples: [{value: 1}]}
  - name: A lane with no session
    interval: 1m
    input_series:
      - {series: 'tbgw_breaker_state', values: 0x14}
      - {series: 'tbgw_lane_up', values: 1x4 0x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroLedgerUnreachable", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 7m, exp_samples: [{value: 1}]}
  - name: One unknown write
    interval: 1m
    input_series:
      - {series: 'tbgw_unknown_total', values: 3x9 4x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroUnknownOutcomes", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 11m, exp_samples: [{value: 1}]}
  - name: A full disk
    interval: 1m
    input_series:
      - {series: 'tbgw_errors_total{code="storage_failed"}', values: 0x9 1x9}
      - {series: 'tbgw_errors_total{code="unavailable"}', values: 0+1x19}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroStorageFailing", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 11m, exp_samples: [{value: 1}]}
  - name: Repeated evictions, but not one
    interval: 1m
    input_series:
      - {series: 'tbgw_client_recreations_total', values: 0x9 1x9 3x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroSessionsEvicted", alertstate="firing"})
        eval_time: 19m
      - {expr: *firing, eval_time: 21m, exp_samples: [{value: 1}]}
  - name: Lasting overload, but not one refusal
    interval: 1m
    input_series:
      - {series: 'tbgw_errors_total{code="overloaded"}', values: 0 1x9 2+5x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroOverloaded", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 16m, exp_samples: [{value: 1}]}
  - name: A full listener, but not a slow caller
    interval: 1m
    input_series:
      - {series: 'lastro_connections_dropped_total{reason="open_files"}', values: 0x9 1x9}
      - {series: 'lastro_connections_dropped_total{reason="too_slow"}', values: 0+1x19}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroConnectionsRefused", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 11m, exp_samples: [{value: 1}]}
  - name: 5% of calls slow, but not 0.5%
    interval: 1m
    input_series:
      - {series: 'tbgw_rpc_duration_ms_bucket{operation="a", le="600"}', values: 0+995x15 15875+950x15}
      - {series: 'tbgw_rpc_duration_ms_count{operation="a"}', values: 0+1000x31}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroSlow", alertstate="firing"})
        eval_time: 15m
      - {expr: *firing, eval_time: 28m, exp_samples: [{value: 1}]}
  - name: Stuck holds
    interval: 1m
    input_series:
      - {series: 'tbgw_stuck_holds', values: -1x4 0x4 2x20}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroStuckHolds", alertstate="firing"})
        eval_time: 20m
      - {expr: *firing, eval_time: 26m, exp_samples: [{value: 1}]}
  - name: A scan that keeps failing
    interval: 1m
    input_series:
      - {series: 'tbgw_stuck_holds', values: -1x20}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroStuckHolds", alertstate="firing"})
        eval_time: 10m
      - {expr: *firing, eval_time: 16m, exp_samples: [{value: 1}]}
  - name: A lost database
    interval: 1m
    input_series:
      - {series: 'lastro_db_up', values: 1 0 1 1 1 0x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDatabaseUnreachable", alertstate="firing"})
        eval_time: 2m
      - {expr: *firing, eval_time: 7m, exp_samples: [{value: 1}]}
  - name: Jobs that expire
    interval: 1m
    input_series:
      - {series: 'lastro_db_jobs_total{end="expired"}', values: 0x9 1+1x9}
      - {series: 'lastro_db_jobs_total{end="ran"}', values: 0+9x19}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDatabaseOverloaded", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 15m, exp_samples: [{value: 1}]}
  - name: A lost stream
    interval: 1m
    input_series:
      - {series: 'lastro_jetstream_connected', values: 1x4 0x9}
      - {series: 'lastro_inbox_connected', values: 1x14}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroNatsUnreachable", alertstate="firing"})
        eval_time: 5m
      - {expr: *firing, eval_time: 8m, exp_samples: [{value: 1}]}
  - name: A lost inbox
    interval: 1m
    input_series:
      - {series: 'lastro_jetstream_connected', values: 1x14}
      - {series: 'lastro_inbox_connected', values: 1x4 0x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroNatsUnreachable", alertstate="firing"})
        eval_time: 5m
      - {expr: *firing, eval_time: 8m, exp_samples: [{value: 1}]}
  - name: A late outbox, once for all instances
    interval: 1m
    input_series:
      - {series: 'lastro_events_oldest_age_ms{stage="outbox", instance="a"}', values: 5x4 70000x9}
      - {series: 'lastro_events_oldest_age_ms{stage="outbox", instance="b"}', values: 5x4 70000x9}
      - {series: 'lastro_events_oldest_age_ms{stage="partner"}', values: 70000x14}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroEventsLate", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 7m, exp_samples: [{value: 1}]}
  - name: A late webhook
    interval: 1m
    input_series:
      - {series: 'lastro_events_oldest_age_ms{stage="partner"}', values: 0+60000x20}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDeliveriesLate", alertstate="firing"})
        eval_time: 14m
      - {expr: *firing, eval_time: 18m, exp_samples: [{value: 1}]}
  - name: A dead letter, once for all instances
    interval: 1m
    input_series:
      - {series: 'lastro_dead_letters_open{instance="a"}', values: 0x4 1x4}
      - {series: 'lastro_dead_letters_open{instance="b"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroDeadLetters", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 6m, exp_samples: [{value: 1}]}
  - name: An open finding, once for all instances
    interval: 1m
    input_series:
      - {series: 'lastro_findings_open{kind="orphan_hold", instance="a"}', values: 0x4 1x4}
      - {series: 'lastro_findings_open{kind="orphan_hold", instance="b"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroFindingsOpen", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 6m, exp_samples: [{value: 1}]}
  - name: Reconciliation that has stopped
    interval: 1m
    input_series:
      - {series: lastro_reconciled_timestamp_seconds, values: 60x400}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroNotReconciling", alertstate="firing"})
        eval_time: 5h
      - {expr: *firing, eval_time: 6h10m, exp_samples: [{value: 1}]}
  - name: Halted books, once for all instances
    interval: 1m
    input_series:
      - {series: 'lastro_books_halted{instance="a"}', values: 0x4 1x4}
      - {series: 'lastro_books_halted{instance="b"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroBooksHalted", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 6m, exp_samples: [{value: 1}]}
  - name: A payment that stays stuck
    interval: 1m
    input_series:
      - {series: 'lastro_payments_stuck{instance="a"}', values: 0 1 1 0 0 1x9}
      - {series: 'lastro_payments_stuck{instance="b"}', values: 0 1 1 0 0 1x9}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroPaymentsStuck", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 11m, exp_samples: [{value: 1}]}
  - name: A code's first alert
    interval: 1m
    input_series:
      - {series: 'lastro_money_alerts_total{code="suspense"}', values: 0 1x9}
      - {series: 'lastro_money_alerts_total{code="contradictory_verdict"}', values: _x5 1x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroMoneyAlert", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 6m, exp_samples: [{value: 1}]}
  - name: A code's later alert
    interval: 1m
    input_series:
      - {series: 'lastro_money_alerts_total{code="divergence"}', values: 1x29 2x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroMoneyAlert", alertstate="firing"})
        eval_time: 29m
      - {expr: *firing, eval_time: 31m, exp_samples: [{value: 1}]}
  - name: A credit in suspense
    interval: 1m
    input_series:
      - {series: 'lastro_money_alerts_total{code="suspense"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroCreditsInSuspense", alertstate="firing"})
        eval_time: 4m
      - {expr: *firing, eval_time: 6m, exp_samples: [{value: 1}]}
  - name: A rail that begins to reject every Pix, beside one TED that fails
    interval: 1m
    input_series:
      - {series: 'lastro_payments_total{kind="pix", state="settled"}', values: 0+100x15 1500x20}
      - {series: 'lastro_payments_total{kind="pix", state="failed"}', values: 0+5x15 175+100x20}
      - {series: 'lastro_payments_total{kind="ted", state="settled"}', values: 0x36}
      - {series: 'lastro_payments_total{kind="ted", state="failed"}', values: 0 1x35}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroPaymentsFailing", alertstate="firing"})
        eval_time: 15m
      - {expr: *firing, eval_time: 30m, exp_samples: [{value: 1}]}
  - name: Schedules that fall behind
    interval: 1m
    input_series:
      - {series: 'lastro_schedules_late_seconds{instance="a"}', values: 0+60x40}
      - {series: 'lastro_schedules_late_seconds{instance="b"}', values: 0+60x40}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroSchedulesLate", alertstate="firing"})
        eval_time: 30m
      - {expr: *firing, eval_time: 37m, exp_samples: [{value: 1}]}
  - name: Passwords that are shed for minutes
    interval: 1m
    input_series:
      - {series: 'lastro_passwords_shed_total', values: 0 5x8 6+9x10}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroPasswordsShed", alertstate="firing"})
        eval_time: 9m
      - {expr: *firing, eval_time: 17m, exp_samples: [{value: 1}]}
  - name: A crowd that is mostly refused
    interval: 1m
    input_series:
      - {series: 'lastro_limit_decisions_total{action="register", verdict="admitted"}', values: 0+300x40}
      - {series: 'lastro_limit_decisions_total{action="register", verdict="refused"}', values: 0+100x15 2400+900x24}
    promql_expr_test:
      - expr: &firing count(ALERTS{alertname="LastroRateLimitsRefusing", alertstate="firing"})
        eval_time: 15m
      - {expr: *firing, eval_time: 32m, exp_samples: [{value: 1}]}
