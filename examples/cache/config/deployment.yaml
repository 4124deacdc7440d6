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
          env:
            - name: MEMORY_LIMIT_MIB
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
            # A million bytes for each MiB is 95% of the limit, so Go collects garbage before memory runs out.
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
          ports:
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
