# A Strimzi cluster with a balancer and a name for each broker. Clients bootstrap from kafka.example.com:9094.
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: events
spec:
  kafka:
    listeners:
      - name: outside
        port: 9094
        type: loadbalancer
        tls: true
        authentication: { type: tls }
        configuration:
          advertisedHostTemplate: '{nodePodName}.kafka.example.com'
          createBootstrapService: false
          bootstrap:
            alternativeNames: [kafka.example.com]
    template:
      perPodService:
        metadata:
          annotations:
            poddns/hostname: kafka.example.com
            poddns/srv-ports: kafka=9094
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: main
  labels: { strimzi.io/cluster: events }
spec:
  replicas: 3
  roles: [controller, broker]
  storage: { type: persistent-claim, size: 100Gi }
