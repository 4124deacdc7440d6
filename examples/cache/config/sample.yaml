# Use "kubectl apply --server-side". Client-side apply drops a null, which switches off a default of the chart.
apiVersion: cache.example.com/v1
kind: Cache
metadata:
  name: sample
spec:
  values:
    maxMemory: 128mb
