# One Service for each broker of kafka-host-ports.yaml, as an operator makes them. The same hostname merges them.
apiVersion: v1
kind: Service
metadata:
  name: kafka-0-balanced
  annotations: { poddns/hostname: balanced.example.com }
spec:
  type: LoadBalancer
  selector: { statefulset.kubernetes.io/pod-name: kafka-0 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-1-balanced
  annotations: { poddns/hostname: balanced.example.com }
spec:
  type: LoadBalancer
  selector: { statefulset.kubernetes.io/pod-name: kafka-1 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-2-balanced
  annotations: { poddns/hostname: balanced.example.com }
spec:
  type: LoadBalancer
  selector: { statefulset.kubernetes.io/pod-name: kafka-2 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-0-nodes
  annotations: { poddns/hostname: nodes.example.com }
spec:
  type: NodePort
  selector: { statefulset.kubernetes.io/pod-name: kafka-0 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-1-nodes
  annotations: { poddns/hostname: nodes.example.com }
spec:
  type: NodePort
  selector: { statefulset.kubernetes.io/pod-name: kafka-1 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
---
apiVersion: v1
kind: Service
metadata:
  name: kafka-2-nodes
  annotations: { poddns/hostname: nodes.example.com }
spec:
  type: NodePort
  selector: { statefulset.kubernetes.io/pod-name: kafka-2 }
  ports: [{ name: kafka, port: 443, targetPort: outside }]
