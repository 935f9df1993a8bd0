# primary.pg.example.com follows the label role=primary, which your failover manager sets on one pod.
apiVersion: v1
kind: Service
metadata:
  name: pg
  annotations:
    poddns/hostname: pg.example.com
    poddns/pod-name: '{pod}.{hostname}, {label:role}.{hostname}'
    poddns/publish: pods
    poddns/ttl: '5'
spec:
  clusterIP: None
  selector: { app: pg }
  ports:
    - { name: postgresql, port: 5432 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
spec:
  serviceName: pg
  replicas: 3
  selector: { matchLabels: { app: pg } }
  template:
    metadata: { labels: { app: pg, role: replica } }
    spec:
      containers:
        - name: postgres
          image: postgres
          envFrom: [{ secretRef: { name: pg } }]
          ports: [{ name: postgresql, containerPort: 5432 }]
