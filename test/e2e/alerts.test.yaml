# Run by promtool. Each case says exactly which alerts fire.
rule_files: [../../charts/poddns/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy pair is quiet, whatever the standby's gauges hold
    interval: 1m
    input_series:
      - { series: 'up{job="poddns",instance="a"}', values: 1+0x90 }
      - { series: 'up{job="poddns",instance="b"}', values: 0+0x90 }
      - { series: 'poddns_leader{job="poddns",instance="a"}', values: 1+0x90 }
      - { series: 'poddns_leader{job="poddns",instance="b"}', values: 0+0x90 }
      - { series: 'poddns_backlog{job="poddns",instance="a"}', values: 0+0x78 9+0x11 }
      - { series: 'poddns_backlog{job="poddns",instance="b"}', values: 9+0x90 }
      - { series: 'poddns_conflicts{job="poddns",instance="b"}', values: 1+0x90 }
      - { series: 'poddns_services_in_doubt{job="poddns",instance="b",reason="invalid"}', values: 1+0x90 }
      - { series: 'poddns_held_deletions{job="poddns",instance="b"}', values: 1+0x90 }
      - { series: 'poddns_last_resync_timestamp_seconds{job="poddns",instance="a",zone="z"}', values: 0+60x90 }
      - { series: 'poddns_last_resync_timestamp_seconds{job="poddns",instance="b",zone="z"}', values: 0+0x90 }
      - { series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="ok"}', values: 0+9x90 }
      - { series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="unavailable"}', values: 0+1x90 }
      - { series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="throttled"}', values: 0+1x90 }
      - {
          series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="refused"}',
          values: 0+0x75 1+0x14,
        }
      - { series: 'poddns_watch_errors_total{job="poddns",resource="pods"}', values: 0+0x85 3+0x4 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="1"}', values: 0+19x90 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="30"}', values: 0+20x90 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="+Inf"}', values: 0+20x90 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 90m, exp_samples: [] }

  - name: every replica is down
    interval: 1m
    input_series:
      - { series: 'up{job="poddns",instance="a"}', values: 1 0+0x10 }
      - { series: 'up{job="other"}', values: 1+0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 7m, exp_samples: [{ labels: '{alertname="PoddnsDown"}', value: 1 }] }

  - name: a takeover is quiet, and no leader is not
    interval: 1m
    input_series:
      - &up { series: 'up{job="poddns",instance="a"}', values: 1+0x90 }
      - { series: 'poddns_leader{job="poddns",instance="a"}', values: 1 0+0x10 }
      - { series: 'poddns_leader{job="poddns",instance="b"}', values: 0 0 1 1 1 0+0x6 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="PoddnsNoLeader"}', value: 1 }] }

  - name: writes are denied while reads work
    interval: 1m
    input_series:
      - *up
      - { series: 'poddns_provider_calls_total{job="poddns",operation="read",outcome="ok"}', values: 0+1x20 }
      - { series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="denied"}', values: 0+6x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [{ labels: '{alertname="PoddnsProviderFailing"}', value: 1 }] }

  - name: a zone stays full
    interval: 1m
    input_series:
      - *up
      - { series: 'poddns_provider_calls_total{job="poddns",operation="write",outcome="full"}', values: 0+1x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 25m, exp_samples: [{ labels: '{alertname="PoddnsChangesRefused"}', value: 1 }] }

  - name: the leader falls behind
    interval: 1m
    input_series:
      - *up
      - &leader { series: 'poddns_leader{job="poddns",instance="a"}', values: 1+0x90 }
      - { series: 'poddns_backlog{job="poddns",instance="a"}', values: 40+0x30 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="1"}', values: 0+10x30 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="30"}', values: 0+20x30 }
      - { series: 'poddns_change_latency_seconds_bucket{job="poddns",le="+Inf"}', values: 0+20x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PoddnsBacklog"}', value: 1 }
          - { labels: '{alertname="PoddnsSlowChanges"}', value: 1 }

  - name: one zone of two is no longer read
    interval: 1m
    input_series:
      - *up
      - *leader
      - { series: 'poddns_last_resync_timestamp_seconds{job="poddns",instance="a",zone="y"}', values: 0+60x90 }
      - { series: 'poddns_last_resync_timestamp_seconds{job="poddns",instance="a",zone="z"}', values: 60+0x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 59m, exp_samples: [] }
      - { expr: *firing, eval_time: 70m, exp_samples: [{ labels: '{alertname="PoddnsResyncOverdue"}', value: 1 }] }

  - name: a watch keeps failing
    interval: 1m
    input_series:
      - *up
      - { series: 'poddns_watch_errors_total{job="poddns",resource="pods"}', values: 0+6x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="PoddnsWatchFailing"}', value: 1 }] }

  - name: conflicts and held deletions last
    interval: 1m
    input_series:
      - *up
      - *leader
      - { series: 'poddns_conflicts{job="poddns",instance="a"}', values: 2+0x30 0+0x59 }
      - { series: 'poddns_held_deletions{job="poddns",instance="a"}', values: 3+0x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="PoddnsConflicts"}', value: 1 }] }
      - { expr: *firing, eval_time: 65m, exp_samples: [{ labels: '{alertname="PoddnsHeldDeletions"}', value: 1 }] }

  - name: a lasting doubt fires by reason, but a brief one or a held Service does not
    interval: 1m
    input_series:
      - *up
      - *leader
      - { series: 'poddns_services_in_doubt{job="poddns",instance="a",reason="invalid"}', values: 1+0x30 }
      - { series: 'poddns_services_in_doubt{job="poddns",instance="a",reason="unseen"}', values: 0+0x17 2+0x12 }
      - { series: 'poddns_services_in_doubt{job="poddns",instance="a",reason="held"}', values: 1+0x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="PoddnsServicesInDoubt"}', value: 1 }] }
