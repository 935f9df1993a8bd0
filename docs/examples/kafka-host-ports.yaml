# Three Kafka brokers that clients outside the cluster reach at their nodes' addresses.
apiVersion: v1
kind: Service
metadata:
  name: kafka
  annotations:
    poddns/hostname: kafka.example.com
    poddns/endpoints-type: NodeExternalIP, NodeInternalIP
    poddns/srv-ports: kafka=outside
spec:
  clusterIP: None
  selector: { app: kafka }
  # The controllers must find each other before any is ready.
  publishNotReadyAddresses: true
  ports:
    - { name: inside, port: 9092 }
    - { name: outside, port: 9094 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  replicas: 3
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: kafka } }
  template:
    metadata: { labels: { app: kafka } }
    spec:
      containers:
        - name: kafka
          image: apache/kafka
          ports:
            - { name: inside, containerPort: 9092 }
            - { name: outside, containerPort: 9094, hostPort: 19094 }
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: KAFKA_NODE_ID
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } }
            - name: KAFKA_ADVERTISED_LISTENERS
              value: INSIDE://$(POD).kafka:9092,OUTSIDE://$(POD).kafka.example.com:19094
            - name: KAFKA_LISTENERS
              value: INSIDE://:9092,CONTROLLER://:9093,OUTSIDE://:9094
            - name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP
              value: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@kafka-0.kafka:9093,1@kafka-1.kafka:9093,2@kafka-2.kafka:9093
            - { name: KAFKA_PROCESS_ROLES, value: 'broker,controller' }
            - { name: KAFKA_INTER_BROKER_LISTENER_NAME, value: INSIDE }
            - { name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER }
