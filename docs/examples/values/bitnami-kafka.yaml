# Values for Bitnami's kafka chart, in a release called kafka: a balancer and a name for each broker.
externalAccess:
  enabled: true
  controller:
    service:
      type: LoadBalancer
      annotations:
        poddns/hostname: kafka.example.com
        poddns/srv-ports: kafka=tcp-kafka
      # What each broker advertises, in the order of the pods.
      loadBalancerNames:
        - kafka-controller-0.kafka.example.com
        - kafka-controller-1.kafka.example.com
        - kafka-controller-2.kafka.example.com
