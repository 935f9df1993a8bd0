# Each member has a load balancer of its own, open to one network.
apiVersion: v1
kind: Service
metadata:
  name: mongo
  annotations:
    poddns/hostname: mongo.example.com
    poddns/expose: LoadBalancer
    poddns/expose-class: service.k8s.aws/nlb
    poddns/expose-traffic-policy: Local
    poddns/expose-source-ranges: 198.51.100.0/24
    poddns/expose-annotations: |
      service.beta.kubernetes.io/aws-load-balancer-name: prod-{pod}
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
  replicas: 2
  selector:
    matchLabels: { app: mongo }
  template:
    metadata:
      labels: { app: mongo }
    spec:
      containers:
        - name: mongo
          image: registry.example.com/mongo
