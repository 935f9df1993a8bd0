# http://cache.example.com/cache-0/status reaches /status on cache-0.
apiVersion: v1
kind: Service
metadata:
  name: cache
  annotations:
    poddns/hostname: cache.example.com
    poddns/expose: HTTPRoute
    poddns/expose-gateway: infra/public
    poddns/expose-by: path
spec:
  clusterIP: None
  selector: { app: cache }
  ports:
    - { name: debug, port: 8080 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
spec:
  serviceName: cache
  replicas: 2
  selector:
    matchLabels: { app: cache }
  template:
    metadata:
      labels: { app: cache }
    spec:
      containers:
        - name: cache
          image: registry.example.com/cache
