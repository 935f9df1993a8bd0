# A managed database under a name of yours: as a CNAME, and as addresses that poddns keeps looking up.
apiVersion: v1
kind: Service
metadata:
  name: orders
  annotations:
    poddns/hostname: orders.example.com
spec:
  type: ExternalName
  externalName: orders.db.vendor.example
  ports:
    - { name: postgresql, port: 5432, targetPort: 6432 }
---
apiVersion: v1
kind: Service
metadata:
  name: orders-direct
  annotations:
    poddns/hostname: orders-direct.example.com
    poddns/resolve: 'true'
spec:
  type: ExternalName
  externalName: orders.db.vendor.example
