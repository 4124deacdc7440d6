apiVersion: db.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  instances: 2
  storage: 1Gi
  config: |
    appendonly yes
  override:
    spec:
      template:
        spec:
          containers:
            - name: valkey
              resources:
                limits: {memory: 256Mi}
