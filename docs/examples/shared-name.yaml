# Apply this in every cluster. Each adds its own pods to cassandra.example.com.
apiVersion: v1
kind: Service
metadata:
  name: cassandra
  annotations:
    poddns/hostname: cassandra.example.com
    poddns/shared: 'true'
    poddns/pod-name: '{pod}.{cluster}.{hostname}'
spec:
  clusterIP: None
  selector: { app: cassandra }
  ports:
    - { name: cql, port: 9042 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cassandra
spec:
  serviceName: cassandra
  replicas: 2
  selector: { matchLabels: { app: cassandra } }
  template:
    metadata: { labels: { app: cassandra } }
    spec:
      containers:
        - name: cassandra
          image: cassandra
          ports: [{ name: cql, containerPort: 9042 }]
