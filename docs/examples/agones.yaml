# A name and an SRV record for each game server of a Fleet.
apiVersion: v1
kind: Service
metadata:
  name: arena
  annotations:
    poddns/hostname: play.example.com
    poddns/publish: pods, pod-srv
    poddns/endpoints-type: NodeExternalIP
    # A Fleet never uses a server's name again, so there is nothing to park it for.
    poddns/linger: '0'
spec:
  clusterIP: None
  selector: { game: arena }
  ports:
    - { name: game, port: 7654, protocol: UDP }
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    spec:
      ports:
        - { name: game, portPolicy: Dynamic, containerPort: 7654, protocol: UDP }
      template:
        metadata:
          labels: { game: arena }
        spec:
          containers:
            - { name: server, image: registry.example.com/arena }
