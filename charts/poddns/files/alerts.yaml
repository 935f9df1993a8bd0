# The chart narrows each job selector to its own release.
groups:
  - name: poddns
    rules:
      - alert: PoddnsDown
        expr: absent(up{job="poddns"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No poddns replica answers, so names may no longer follow their pods.
          description: Look at the pods' status and logs.

      - alert: PoddnsNoLeader
        expr: max by (namespace, job) (poddns_leader{job="poddns"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No poddns replica leads, so only an embedded name server is kept up to date.
          description: Run `poddns check` to test access to the Lease.

      - alert: PoddnsProviderFailing
        expr: |
          sum by (namespace, job, operation) (increase(poddns_provider_calls_total{job="poddns",outcome=~"denied|unavailable"}[5m])) > 0
          unless
          sum by (namespace, job, operation) (increase(poddns_provider_calls_total{job="poddns",outcome="ok"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Every {{ $labels.operation }} call to the DNS provider fails.
          description: Run `poddns check` to test the provider's address and credentials.

      - alert: PoddnsChangesRefused
        expr: sum by (namespace, job, outcome) (increase(poddns_provider_calls_total{job="poddns",outcome=~"refused|full"}[15m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The DNS provider keeps turning changes down ({{ $labels.outcome }}).
          description: The log names each record and the reason. A full zone needs a higher record quota.

      - alert: PoddnsBacklog
        expr: poddns_backlog{job="poddns"} > 0 and poddns_leader{job="poddns"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Changes have been waiting for 15 minutes.
          description: Run `poddns diff` to see them, and look for throttling on the dashboard.

      - alert: PoddnsSlowChanges
        expr: histogram_quantile(0.9, sum by (namespace, job, le) (rate(poddns_change_latency_seconds_bucket{job="poddns"}[10m]))) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One change in ten takes more than 5 seconds to reach the DNS provider.
          description: Look for throttling and failed calls on the dashboard.

      - alert: PoddnsResyncOverdue
        expr: |
          time() - poddns_last_resync_timestamp_seconds{job="poddns"} > 3600
          and ignoring (zone) poddns_leader{job="poddns"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Zone {{ $labels.zone }} has not been read for an hour, so drift goes unrepaired.
          description: Run `poddns check` to test that the zone can be listed.

      - alert: PoddnsWatchFailing
        expr: sum by (namespace, job, resource) (increase(poddns_watch_errors_total{job="poddns"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The watch of {{ $labels.resource }} keeps failing, so records may be out of date.
          description: Run `poddns check` to test access to the cluster.

      - alert: PoddnsConflicts
        expr: poddns_conflicts{job="poddns"} > 0 and poddns_leader{job="poddns"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some wanted records belong to someone else, and are not published.
          description: Run `poddns diff` to see each one and its owner.

      - alert: PoddnsHeldDeletions
        expr: poddns_held_deletions{job="poddns"} > 0 and poddns_leader{job="poddns"} == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Some records are no longer wanted, but are kept for lack of evidence.
          description: Run `poddns diff` to see why. Correct the filter, or delete them with `--prune`.

      # Held Services have the alert above.
      - alert: PoddnsServicesInDoubt
        expr: |
          poddns_services_in_doubt{job="poddns",reason!="held"} > 0
          and ignoring (reason) poddns_leader{job="poddns"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Some Services are in doubt ({{ $labels.reason }}), so their new pods may get no names.
          description: Run `poddns diff` to see each Service and its remedy.
