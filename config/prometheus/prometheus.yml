# The host names are those of docker-compose.yml. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # One job for each flowtally `name`, with all its instances, standbys too. Begin each job's name with "flowtally".
  - job_name: flowtally
    # With `[http] token`:
    # authorization:
    #   credentials_file: /etc/prometheus/flowtally.token
    static_configs:
      - targets: ["flowtally:9712"]
