apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache-operator
  namespace: cache-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cache-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cache-operator
    spec:
      serviceAccountName: cache-operator
      containers:
        - name: operator
          image: operator # kustomization.yaml names the image.
          ports:
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
