# A pool of workers, and the configuration with which a Prometheus outside the cluster finds them.
apiVersion: v1
kind: Service
metadata:
  name: workers
  annotations:
    poddns/hostname: workers.example.com
    poddns/publish: pods, srv
spec:
  clusterIP: None
  selector: { app: workers }
  # A worker that is not ready is the one whose metrics you want.
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 9100 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  replicas: 5
  selector: { matchLabels: { app: workers } }
  template:
    metadata: { labels: { app: workers } }
    spec:
      containers:
        - name: worker
          image: registry.example.com/worker
          ports: [{ name: metrics, containerPort: 9100 }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: prometheus
data:
  prometheus.yml: |
    scrape_configs:
      - job_name: workers
        scrape_interval: 5s
        dns_sd_configs:
          - names: [_metrics._tcp.workers.example.com]
            refresh_interval: 5s
