# promtool test rules config/prometheus/rules.test.yml
rule_files:
  - rules.yml
evaluation_interval: 1m

tests:
  - name: a heavy user who is in one scrape only is named, and resolves
    interval: 1m
    input_series:
      - series: flowtally_alert_value{job="flowtally", instance="a", alert="heavy", subscriber="13700000001"}
        values: _ _ 5000000000 stale
    alert_rule_test:
      - { eval_time: 1m, alertname: FlowtallyHeavyUser }
      - eval_time: 4m
        alertname: FlowtallyHeavyUser
        exp_alerts:
          - exp_labels: { severity: warning, job: flowtally, alert: heavy, subscriber: "13700000001" }
            exp_annotations:
              summary: 13700000001 is over the threshold of heavy
              description: Their sum in one window has reached 5G.
      - { eval_time: 8m, alertname: FlowtallyHeavyUser }

  - name: a heavy user whose share moves stays one alert
    interval: 1m
    input_series:
      - series: flowtally_alert_value{job="flowtally", instance="a", alert="heavy", subscriber="ann"}
        values: 600 700 stale
      - series: flowtally_alert_value{job="flowtally", instance="b", alert="heavy", subscriber="ann"}
        values: _ _ 800 900
    alert_rule_test:
      - eval_time: 3m
        alertname: FlowtallyHeavyUser
        exp_alerts:
          - exp_labels: { severity: warning, job: flowtally, alert: heavy, subscriber: ann }
            exp_annotations:
              summary: ann is over the threshold of heavy
              description: Their sum in one window has reached 900.

  - name: heavy users without a series are counted across instances
    interval: 1m
    input_series:
      - series: flowtally_alert_unnamed_subscribers{job="flowtally", instance="a", alert="heavy"}
        values: 0 0 3 0 0
      - series: flowtally_alert_unnamed_subscribers{job="flowtally", instance="b", alert="heavy"}
        values: 0 0 4 0 0
    alert_rule_test:
      - { eval_time: 1m, alertname: FlowtallyHeavyUsersUnnamed }
      - eval_time: 4m
        alertname: FlowtallyHeavyUsersUnnamed
        exp_alerts:
          - exp_labels: { severity: warning, job: flowtally, alert: heavy }
            exp_annotations:
              summary: 7 unnamed subscribers are over the threshold of heavy
              description: >-
                There are too many to name, or subscriber labels are off.
                The alert rows on the output topic name them all.

  - name: a share that nobody takes over has no owner, and one that is taken over has
    interval: 1m
    input_series:
      - { series: 'up{job="flowtally", instance="a"}', values: 1 0x9 }
      - { series: 'flowtally_share_running{job="flowtally", instance="a", share="0"}', values: 1 stale }
      - { series: 'flowtally_share_running{job="flowtally", instance="a", share="1"}', values: 1 stale }
      - { series: 'up{job="flowtally", instance="b"}', values: 1x10 }
      - { series: 'flowtally_share_running{job="flowtally", instance="b", share="0"}', values: 0 0 1x8 }
      - { series: 'flowtally_share_running{job="flowtally", instance="b", share="1"}', values: 0x4 1x5 }
    alert_rule_test:
      - eval_time: 4m
        alertname: FlowtallyNoOwner
        exp_alerts:
          - exp_labels: { severity: critical, job: flowtally, share: "1" }
            exp_annotations:
              summary: No instance of flowtally is counting share 1
              description: &no-owner >-
                Records wait in Kafka until their retention ends. The log and /api/v1/status of each instance say why.
      - { eval_time: 9m, alertname: FlowtallyNoOwner }

  - name: with every instance down there is no owner
    interval: 1m
    input_series:
      - { series: 'up{job="flowtally", instance="a"}', values: 0x5 }
      - { series: 'up{job="node", instance="a"}', values: 0x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: FlowtallyNoOwner
        exp_alerts:
          - exp_labels: { severity: critical, job: flowtally }
            exp_annotations: { summary: No instance of flowtally is counting, description: *no-owner }

  - name: commits stall on the instance that is overdue, and not on an idle one
    interval: 1m
    input_series:
      - { series: 'flowtally_commit_due_timestamp_seconds{job="flowtally", instance="stuck"}', values: 0x10 }
      - { series: 'flowtally_commit_due_timestamp_seconds{job="flowtally", instance="idle"}', values: 1+60x10 }
      - { series: 'flowtally_checkpoint_timestamp_seconds{job="flowtally", instance="idle"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 2m, alertname: FlowtallyCommitsStalled }
      - eval_time: 5m
        alertname: FlowtallyCommitsStalled
        exp_alerts:
          - exp_labels: { severity: critical, job: flowtally, instance: stuck }
            exp_annotations:
              summary: stuck does not commit
              description: A commit was due 5m 0s ago. Its log says what Kafka answers.

  - name: lag that grows fires, and a shrinking backlog or batches do not
    interval: 1m
    input_series:
      - { series: 'flowtally_lag_records{job="slow", instance="a", partition="0"}', values: 0+50000x20 1000000x9 }
      - { series: 'flowtally_lag_records{job="slow", instance="b", partition="1"}', values: 0x30 }
      - { series: 'flowtally_lag_records{job="replay", instance="a", partition="0"}', values: 9000000-100000x30 }
      - series: flowtally_lag_records{job="batches", instance="a", partition="0"}
        values: 0 20000x2 0 40000x2 0 60000x2 0 80000x2 0 100000x2 0 120000x2 0 140000x2
    alert_rule_test:
      - eval_time: 25m
        alertname: FlowtallyLagGrowing
        exp_alerts:
          - exp_labels: { severity: warning, job: slow }
            exp_annotations:
              summary: slow is falling behind its input
              description: At least 1M records wait, and ever more. Add threads or shares.

  - name: input is silent only when no instance reads
    interval: 1m
    input_series:
      - { series: 'flowtally_records_total{job="stopped", instance="a", outcome="counted"}', values: 0+100x5 500x25 }
      - { series: 'flowtally_records_total{job="live", instance="a", outcome="counted"}', values: 0+100x30 }
      - { series: 'flowtally_records_total{job="live", instance="standby", outcome="counted"}', values: 0x30 }
    alert_rule_test:
      - { eval_time: 15m, alertname: FlowtallyInputSilent }
      - eval_time: 21m
        alertname: FlowtallyInputSilent
        exp_alerts:
          - exp_labels: { severity: warning, job: stopped }
            exp_annotations:
              summary: stopped has read nothing for 15 minutes
              description: Traffic may be going unrecorded. Check whatever writes to the input topics.

  - name: many rejects and late records fire, and a few do not
    interval: 1m
    input_series:
      - { series: 'flowtally_records_total{job="bad", instance="a", outcome="counted"}', values: 0+900x30 }
      - { series: 'flowtally_records_total{job="bad", instance="a", outcome="rejected"}', values: 0+100x30 }
      - { series: 'flowtally_late_records_total{job="bad", instance="b"}', values: 0+450x30 }
      - { series: 'flowtally_records_total{job="good", instance="a", outcome="counted"}', values: 0+10000x30 }
      - { series: 'flowtally_records_total{job="good", instance="a", outcome="rejected"}', values: 0+1x30 }
      - { series: 'flowtally_late_records_total{job="good", instance="a"}', values: 0+100x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: FlowtallyRejects
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: bad rejects 10% of its records
              description: They are missing from the sums. The rejects topic has each one, with the reason.
      - eval_time: 25m
        alertname: FlowtallyCorrections
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: 50% of the records of bad come after their window closed
              description: >-
                Correction rows keep the sums exact, but top lists and alerts miss these records.
                Check the producers' clocks, or raise [time] max_grace.

  - name: one record that is booked at its Kafka timestamp fires, and resolves
    interval: 1m
    input_series:
      - { series: 'flowtally_future_records_total{job="ahead", instance="a"}', values: 0x5 1x30 }
      - { series: 'flowtally_future_records_total{job="right", instance="a"}', values: 0x35 }
    alert_rule_test:
      - { eval_time: 4m, alertname: FlowtallyRecordsRedated }
      - eval_time: 7m
        alertname: FlowtallyRecordsRedated
        exp_alerts:
          - exp_labels: { severity: warning, job: ahead }
            exp_annotations:
              summary: ahead books records at another time than their own
              description: >-
                They are dated over an hour after their Kafka timestamp, and are booked at that timestamp.
                Check the producers' clocks, and [input] timezone.
      - { eval_time: 25m, alertname: FlowtallyRecordsRedated }

  - name: a lasting throttle is reported, and a short one is not
    interval: 1m
    input_series:
      - { series: 'flowtally_slowed{job="quota", instance="a", cause="throttled"}', values: 1x10 }
      - { series: 'flowtally_slowed{job="quota", instance="a", cause="slow_commits"}', values: 0x10 }
      - { series: 'flowtally_slowed{job="burst", instance="a", cause="throttled"}', values: 0x4 1 1 0x4 }
    alert_rule_test:
      - eval_time: 6m
        alertname: FlowtallySlowed
        exp_alerts:
          - exp_labels: { severity: warning, job: quota, cause: throttled }
            exp_annotations:
              summary: quota is slowed down by Kafka (throttled)
              description: Nothing is lost, but rows come late. Raise the producer quota if it is throttled; otherwise check the brokers.

  - name: a subscriber table that stays bad is reported, and a slow copy is not
    interval: 1m
    input_series:
      - { series: 'flowtally_subscriber_table_stale{job="bad", instance="a"}', values: 1x10 }
      - { series: 'flowtally_subscriber_table_stale{job="slow", instance="a"}', values: 0x4 1 1 0x4 }
    alert_rule_test:
      - eval_time: 6m
        alertname: FlowtallyTableStale
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: bad cannot take up its subscriber table
              description: Changes to the file are not applied. The log and the page name the cause.

  - name: a transaction that stays open is reported, and one that ends is not
    interval: 1m
    input_series:
      - { series: 'flowtally_blocked_records{job="bad", instance="a"}', values: 0x4 50000x10 }
      - { series: 'flowtally_blocked_records{job="good", instance="a"}', values: 0x6 900 900 0x6 }
    alert_rule_test:
      - { eval_time: 4m, alertname: FlowtallyInputBlocked }
      - eval_time: 8m
        alertname: FlowtallyInputBlocked
        exp_alerts:
          - exp_labels: { severity: critical, job: bad }
            exp_annotations:
              summary: An open transaction blocks the input of bad
              description: >-
                The records behind it are not counted, and their windows stay open. The log and the page name the partition.

  - name: a feed that stays rejected is reported, and one bad message is not
    interval: 1m
    input_series:
      - { series: 'flowtally_rejected_in_a_row{job="bad", instance="a"}', values: 0x4 20x10 }
      - { series: 'flowtally_rejected_in_a_row{job="good", instance="a"}', values: 1x6 50 0x6 }
    alert_rule_test:
      - { eval_time: 4m, alertname: FlowtallyFeedRejected }
      - eval_time: 8m
        alertname: FlowtallyFeedRejected
        exp_alerts:
          - exp_labels: { severity: critical, job: bad }
            exp_annotations:
              summary: bad rejects all its records
              description: >-
                The feed has changed, and bills are short. `flowtally check` shows how records are read.

  - name: a state at four fifths of its limit is reported
    interval: 1m
    input_series:
      - { series: 'flowtally_state_entries{job="bad", instance="a"}', values: 700x4 850x10 }
      - { series: 'flowtally_state_entries{job="good", instance="a"}', values: 790x15 }
      - { series: 'flowtally_state_entries_limit{job="bad", instance="a"}', values: 1000x15 }
      - { series: 'flowtally_state_entries_limit{job="good", instance="a"}', values: 1000x15 }
    alert_rule_test:
      - { eval_time: 4m, alertname: FlowtallyStateNearLimit }
      - eval_time: 8m
        alertname: FlowtallyStateNearLimit
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: The state of bad nears the limit at which it stops
              description: >-
                Raise [limits] entries if there is memory for it, or use more shares.

  - name: a saturated sum is reported
    interval: 1m
    input_series:
      - { series: 'flowtally_saturated{job="bad", instance="a"}', values: 0x4 1x10 }
      - { series: 'flowtally_saturated{job="good", instance="a"}', values: 0x15 }
    alert_rule_test:
      - { eval_time: 4m, alertname: FlowtallySumSaturated }
      - eval_time: 8m
        alertname: FlowtallySumSaturated
        exp_alerts:
          - exp_labels: { severity: critical, job: bad }
            exp_annotations:
              summary: A sum of bad has reached 2^64-1
              description: >-
                It stays there. `flowtally totals --top 10` shows whose it is.

  - name: many ambiguous RADIUS reports are reported, and a few are not
    interval: 1m
    input_series:
      - { series: 'flowtally_radius_ambiguous_reports_total{job="bad", instance="a"}', values: 0x10 0+50x20 }
      - { series: 'flowtally_radius_ambiguous_reports_total{job="good", instance="a"}', values: 0+1x30 }
      - { series: 'flowtally_records_total{job="bad", instance="a", outcome="counted"}', values: 0+1000x30 }
      - { series: 'flowtally_records_total{job="good", instance="a", outcome="counted"}', values: 0+1000x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: FlowtallyRadiusAmbiguous }
      - eval_time: 25m
        alertname: FlowtallyRadiusAmbiguous
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: Over 1% of the RADIUS reports of bad are ambiguous
              description: >-
                They are given the lower bill. Check the counters and session ids of the NASes.

  - name: RADIUS bytes that are left out are reported, but not when counting begins
    interval: 1m
    input_series:
      - { series: 'flowtally_radius_left_out_bytes_total{job="bad", instance="a"}', values: 0x130 0+500x20 }
      - { series: 'flowtally_radius_left_out_bytes_total{job="good", instance="a"}', values: 0+500x20 10000x130 }
      - { series: 'flowtally_traffic_bytes_total{job="bad", instance="a", direction="up"}', values: 0+1000x150 }
      - { series: 'flowtally_traffic_bytes_total{job="good", instance="a", direction="up"}', values: 0+1000x150 }
    alert_rule_test:
      - { eval_time: 15m, alertname: FlowtallyRadiusBytesLeftOut }
      - eval_time: 140m
        alertname: FlowtallyRadiusBytesLeftOut
        exp_alerts:
          - exp_labels: { severity: warning, job: bad }
            exp_annotations:
              summary: bad leaves out bytes of RADIUS sessions
              description: >-
                Sessions had used them before their first report here. See radius.from_zero and radius.expire.
