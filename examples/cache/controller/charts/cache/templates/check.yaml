# A revision is complete once the server accepts the password.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: check
          image: {{ .Values.image | quote }}
          command: [valkey-cli, -e, -h, {{ .Release.Name }}-cache, ping]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-cache, key: password}}
          {{- include "cache.securityContext" . | nindent 10 }}
