# A replica set that clients find with mongodb+srv://mongo.example.com/.
apiVersion: v1
kind: Service
metadata:
  name: mongo
  annotations:
    poddns/hostname: mongo.example.com
    poddns/txt: replicaSet=rs0&authSource=admin
    poddns/ttl: '5'
spec:
  clusterIP: None
  selector: { app: mongo }
  ports:
    - { name: mongodb, port: 27017 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mongo
spec:
  serviceName: mongo
  replicas: 3
  selector: { matchLabels: { app: mongo } }
  template:
    metadata: { labels: { app: mongo } }
    spec:
      containers:
        - name: mongo
          image: mongo
          args: [--replSet=rs0, --bind_ip_all]
          ports: [{ name: mongodb, containerPort: 27017 }]
