# Pods connect to orders:5432, and reach a managed database on port 25060.
apiVersion: v1
kind: Service
metadata:
  name: orders
  annotations:
    poddns/resolve-in-cluster: 'true'
spec:
  ports:
    - { name: postgres, port: 5432 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: orders
  labels:
    kubernetes.io/service-name: orders
addressType: FQDN
ports:
  - { name: postgres, port: 25060 }
endpoints:
  - addresses: [orders.managed.example.net]
