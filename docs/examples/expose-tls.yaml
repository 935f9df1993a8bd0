# Brokers share one Gateway and end TLS themselves. broker.example.com is the bootstrap address.
apiVersion: v1
kind: Service
metadata:
  name: broker
  annotations:
    poddns/hostname: broker.example.com
    poddns/expose: TLSRoute
    poddns/expose-gateway: infra/public
    poddns/expose-listener: passthrough
    poddns/expose-hostname: 'true'
spec:
  clusterIP: None
  selector: { app: broker }
  ports:
    - { name: kafka, port: 8443 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
spec:
  serviceName: broker
  replicas: 2
  selector:
    matchLabels: { app: broker }
  template:
    metadata:
      labels: { app: broker }
    spec:
      containers:
        - name: broker
          image: registry.example.com/broker
