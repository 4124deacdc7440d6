apiVersion: apps/v1
kind: Deployment
metadata:
  name: website-operator
  namespace: website-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: website-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: website-operator
    spec:
      serviceAccountName: website-operator
      containers:
        - name: operator
          image: website-operator
          env:
            - name: MEMORY_LIMIT_MIB
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
            # A million bytes for each MiB is 95% of the limit, so Go collects garbage before memory runs out.
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
          ports:
            - {name: probes, containerPort: 8081}
            - {name: webhooks, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          lifecycle:
            # A pod that is being replaced answers webhooks until the Service stops sending it requests.
            preStop: {sleep: {seconds: 5}}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
