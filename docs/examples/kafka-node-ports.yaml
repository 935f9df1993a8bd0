# Three Kafka brokers on node ports 31000 to 31002. Each learns from poddns the name and port to advertise.
# poddns needs --allow-expose=NodePort and --allow-annotate-pods.
apiVersion: v1
kind: Service
metadata:
  name: kafka
  annotations:
    poddns/hostname: kafka.example.com
    poddns/expose: NodePort
    poddns/expose-ports: outside
    poddns/expose-node-ports: outside=31000
    poddns/annotate-pods: 'true'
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
      volumes:
        - name: poddns
          downwardAPI:
            items:
              - { path: name, fieldRef: { fieldPath: "metadata.annotations['status.poddns/name']" } }
              - { path: port, fieldRef: { fieldPath: "metadata.annotations['status.poddns/port-outside']" } }
      initContainers:
        - name: wait-for-name
          image: busybox
          command: [sh, -c, 'until [ -s /poddns/name ] && [ -s /poddns/port ]; do sleep 1; done']
          volumeMounts: [{ name: poddns, mountPath: /poddns }]
      containers:
        - name: kafka
          image: apache/kafka
          ports:
            - { name: inside, containerPort: 9092 }
            - { name: outside, containerPort: 9094 }
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: OUTSIDE_NAME
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['status.poddns/name']" } }
            - name: OUTSIDE_PORT
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['status.poddns/port-outside']" } }
            - name: KAFKA_NODE_ID
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" } }
            - name: KAFKA_ADVERTISED_LISTENERS
              value: INSIDE://$(POD).kafka:9092,OUTSIDE://$(OUTSIDE_NAME):$(OUTSIDE_PORT)
            - name: KAFKA_LISTENERS
              value: INSIDE://:9092,CONTROLLER://:9093,OUTSIDE://:9094
            - name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP
              value: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@kafka-0.kafka:9093,1@kafka-1.kafka:9093,2@kafka-2.kafka:9093
            - { name: KAFKA_PROCESS_ROLES, value: 'broker,controller' }
            - { name: KAFKA_INTER_BROKER_LISTENER_NAME, value: INSIDE }
            - { name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER }
