# Three Kafka brokers behind a headless Service. Only the Service is yours to write: the EndpointSlice and the Pods
# are what a cluster makes from a StatefulSet, and stand here so that the example needs no cluster.
apiVersion: v1
kind: Service
metadata:
  name: kafka
  namespace: data
  annotations:
    poddns/hostname: kafka.example.com
spec:
  clusterIP: None
  selector: { app: kafka }
  ports:
    - { name: kafka, port: 9092 }
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kafka-x7k2p
  namespace: data
  labels: { kubernetes.io/service-name: kafka }
addressType: IPv4
ports:
  - { name: kafka, port: 9092, protocol: TCP }
endpoints:
  - addresses: [10.0.0.7]
    hostname: kafka-0
    targetRef: { kind: Pod, name: kafka-0 }
  - addresses: [10.0.1.7]
    hostname: kafka-1
    targetRef: { kind: Pod, name: kafka-1 }
  - addresses: [10.0.2.7]
    hostname: kafka-2
    targetRef: { kind: Pod, name: kafka-2 }
---
apiVersion: v1
kind: Pod
metadata: { name: kafka-0, namespace: data, labels: { app: kafka } }
spec:
  hostname: kafka-0
  containers: [{ name: kafka, image: apache/kafka }]
---
apiVersion: v1
kind: Pod
metadata: { name: kafka-1, namespace: data, labels: { app: kafka } }
spec:
  hostname: kafka-1
  containers: [{ name: kafka, image: apache/kafka }]
---
apiVersion: v1
kind: Pod
metadata: { name: kafka-2, namespace: data, labels: { app: kafka } }
spec:
  hostname: kafka-2
  containers: [{ name: kafka, image: apache/kafka }]
