apiVersion: cache.example.com/v1
kind: Cache
metadata:
  name: sample
spec:
  values:
    maxMemory: 128mb
