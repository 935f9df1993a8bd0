# http://<pod>.worker.example.com reaches that pod of a Deployment.
apiVersion: v1
kind: Service
metadata:
  name: worker
  annotations:
    poddns/hostname: worker.example.com
    poddns/expose: HTTPRoute
    poddns/expose-gateway: infra/public
spec:
  clusterIP: None
  selector: { app: worker }
  ports:
    - { name: http, port: 80, targetPort: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      containers:
        - name: worker
          image: registry.example.com/worker
