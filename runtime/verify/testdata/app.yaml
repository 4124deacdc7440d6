apiVersion: verify.example.com/v1
kind: App
metadata:
  name: shop
  labels: {team: web}
spec:
  version: v1
  tls: {enabled: true}
  tenants: [north]
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: correct-horse
  user: shop
