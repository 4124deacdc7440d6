image: {repository: web, tag: "1.10"}
imagePullSecrets: [{name: pull}]
replicas: 3
resources: {limits: {cpu: 1}}
watchNamespaces: [shop, news, shop]
metrics: {enabled: true, port: 9090}
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: website-operator}}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
priorityClassName: high
podAnnotations: {team: web}
serviceAccount: {annotations: {team: web}}
extraArgs: [--verbosity=1]
extraEnv: [{name: TZ, value: UTC}]
