# https://db-0.db.example.com reaches db-0's debug page.
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations:
    poddns/hostname: db.example.com
    poddns/expose: Ingress
    poddns/expose-ports: debug
    poddns/expose-class: traefik
    poddns/expose-tls-secret: db-wildcard
    poddns/expose-annotations: |
      traefik.ingress.kubernetes.io/router.entrypoints: websecure
spec:
  clusterIP: None
  selector: { app: db }
  ports:
    - { name: mysql, port: 3306 }
    - { name: debug, port: 8080 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  replicas: 2
  selector:
    matchLabels: { app: db }
  template:
    metadata:
      labels: { app: db }
    spec:
      containers:
        - name: db
          image: registry.example.com/db
