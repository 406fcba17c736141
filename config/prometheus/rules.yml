# Each job is one flowtally `name`. Rules merge its instances, because shares move between them.
groups:
  - name: flowtally-subscribers
    rules:
      # Thresholds are the [[alert]] tables of flowtally's config. These rules read gauges, since increase() misses the
      # first value of a new series, and look back 5 minutes, so that a new window does not resolve and fire them again.
      - alert: FlowtallyHeavyUser
        expr: max by (job, alert, subscriber) (max_over_time(flowtally_alert_value[5m]))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subscriber }} is over the threshold of {{ $labels.alert }}"
          description: "Their sum in one window has reached {{ $value | humanize }}."

      - alert: FlowtallyHeavyUsersUnnamed
        expr: max_over_time(sum by (job, alert) (flowtally_alert_unnamed_subscribers)[5m:15s]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} unnamed subscribers are over the threshold of {{ $labels.alert }}"
          description: >-
            There are too many to name, or subscriber labels are off. The alert rows on the output topic name them all.

  - name: flowtally-pipeline
    rules:
      - alert: FlowtallyNoOwner
        expr: max by (job, share) (flowtally_share_running) == 0 or max by (job) (up{job=~"flowtally.*"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No instance of {{ $labels.job }} is counting{{ with $labels.share }} share {{ . }}{{ end }}"
          description: >-
            Records wait in Kafka until their retention ends. The log and /api/v1/status of each instance say why.

      # With nothing to read, flowtally commits nothing, so the age of the last commit proves no fault.
      - alert: FlowtallyCommitsStalled
        expr: time() - max by (job, instance) (flowtally_commit_due_timestamp_seconds) > 60
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not commit"
          description: "A commit was due {{ $value | humanizeDuration }} ago. Its log says what Kafka answers."

      # Low points are compared, so that bursts and batches, which are soon read, do not count.
      - alert: FlowtallySlowed
        expr: max by (job, cause) (flowtally_slowed) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is slowed down by Kafka ({{ $labels.cause }})"
          description: "Nothing is lost, but rows come late. Raise the producer quota if it is throttled; otherwise check the brokers."

      - alert: FlowtallyLagGrowing
        expr: >-
          min_over_time(sum by (job) (flowtally_lag_records)[5m:15s]) > 10000
          > min_over_time(sum by (job) (flowtally_lag_records)[5m:15s] offset 5m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is falling behind its input"
          description: "At least {{ $value | humanize }} records wait, and ever more. Add threads or shares."

      - alert: FlowtallyInputSilent
        expr: sum by (job) (rate(flowtally_records_total[5m])) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has read nothing for 15 minutes"
          description: "Traffic may be going unrecorded. Check whatever writes to the input topics."

      - alert: FlowtallyTableStale
        expr: max by (job) (flowtally_subscriber_table_stale) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} cannot take up its subscriber table"
          description: "Changes to the file are not applied. The log and the page name the cause."

      - alert: FlowtallyRejects
        expr: >-
          sum by (job) (rate(flowtally_records_total{outcome="rejected"}[10m]))
          / sum by (job) (rate(flowtally_records_total[10m])) > 0.001
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records"
          description: "They are missing from the sums. The rejects topic has each one, with the reason."

      # The grace is learned within minutes, so only lateness that outlasts the learning counts.
      - alert: FlowtallyCorrections
        expr: >-
          sum by (job) (rate(flowtally_late_records_total[10m]))
          / sum by (job) (rate(flowtally_records_total{outcome="counted"}[10m])) > 0.02
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.job }} come after their window closed"
          description: >-
            Correction rows keep the sums exact, but top lists and alerts miss these records.
            Check the producers' clocks, or raise [time] max_grace.

      - alert: FlowtallyRecordsRedated
        expr: sum by (job) (increase(flowtally_future_records_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} books records at another time than their own"
          description: >-
            They are dated over an hour after their Kafka timestamp, and are booked at that timestamp.
            Check the producers' clocks, and [input] timezone.

      - alert: FlowtallyInputBlocked
        expr: sum by (job) (flowtally_blocked_records) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "An open transaction blocks the input of {{ $labels.job }}"
          description: >-
            The records behind it are not counted, and their windows stay open. The log and the page name the partition.

      # The gauge is in the checkpoint, so this goes on firing through a restart or a silence, until a good record comes.
      - alert: FlowtallyFeedRejected
        expr: max by (job) (flowtally_rejected_in_a_row) >= 10
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }} rejects all its records"
          description: >-
            The feed has changed, and bills are short. `flowtally check` shows how records are read.

      - alert: FlowtallyStateNearLimit
        expr: max by (job) (flowtally_state_entries / flowtally_state_entries_limit) >= 0.8
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The state of {{ $labels.job }} nears the limit at which it stops"
          description: >-
            Raise [limits] entries if there is memory for it, or use more shares.

      - alert: FlowtallySumSaturated
        expr: max by (job) (flowtally_saturated) == 1
        labels:
          severity: critical
        annotations:
          summary: "A sum of {{ $labels.job }} has reached 2^64-1"
          description: >-
            It stays there. `flowtally totals --top 10` shows whose it is.

      - alert: FlowtallyRadiusAmbiguous
        expr: >-
          sum by (job) (rate(flowtally_radius_ambiguous_reports_total[10m]))
          / sum by (job) (rate(flowtally_records_total{outcome="counted"}[10m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Over 1% of the RADIUS reports of {{ $labels.job }} are ambiguous"
          description: >-
            They are given the lower bill. Check the counters and session ids of the NASes.

      # The first sessions had begun before counting did, so the first two hours do not count.
      - alert: FlowtallyRadiusBytesLeftOut
        expr: >-
          sum by (job) (rate(flowtally_radius_left_out_bytes_total[10m]))
          / sum by (job) (rate(flowtally_traffic_bytes_total[10m])) > 0.01
          and sum by (job) (flowtally_traffic_bytes_total offset 2h) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} leaves out bytes of RADIUS sessions"
          description: >-
            Sessions had used them before their first report here. See radius.from_zero and radius.expire.
