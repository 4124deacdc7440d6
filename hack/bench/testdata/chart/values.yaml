replicas: 1
image: example.com/app:1
settings:
  url: http://{{ .Release.Name }}.{{ .Release.Namespace }}.svc
  level: info
  workers: "4"
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 128Mi}
securityContext:
  runAsNonRoot: true
  capabilities: {drop: [ALL]}
