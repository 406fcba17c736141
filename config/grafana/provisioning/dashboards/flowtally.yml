apiVersion: 1
providers:
  - name: flowtally
    folder: flowtally
    type: file
    options:
      path: /etc/grafana/dashboards
