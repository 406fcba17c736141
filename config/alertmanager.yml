# Alerts show in Alertmanager's own page. To be notified, give the receiver a webhook, mail or chat integration.
route:
  receiver: operators
  group_by: [job, alertname, alert]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h

receivers:
  - name: operators
    # webhook_configs:
    #   - url: https://example.com/flowtally

inhibit_rules:
  # While nobody reads, lag and silence are only symptoms.
  - source_matchers: ['alertname =~ "FlowtallyNoOwner|FlowtallyCommitsStalled"']
    target_matchers: ['alertname =~ "FlowtallyLagGrowing|FlowtallyInputSilent"']
    equal: [job]
