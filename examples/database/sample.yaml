apiVersion: db.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  instances: 2
  storage: 1Gi
  config: |
    maxmemory 128mb
  override:
    spec:
      template:
        spec:
          containers:
            - name: valkey
              resources:
                limits: {memory: 256Mi}
---
apiVersion: db.example.com/v1
kind: DatabaseUser
metadata:
  name: checkout
spec:
  database: orders
  keys: "cart:*"
