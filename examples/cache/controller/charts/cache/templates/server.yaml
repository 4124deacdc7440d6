apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-cache
spec:
  selector:
    matchLabels: {{- include "cache.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cache.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: server
          image: {{ .Values.image | quote }}
          command: [valkey-server, /etc/valkey/valkey.conf]
          readinessProbe: {tcpSocket: {port: 6379}}
          volumeMounts: [{name: config, mountPath: /etc/valkey}]
          {{- include "cache.securityContext" . | nindent 10 }}
      volumes:
        - name: config
          secret: {secretName: {{ .Release.Name }}-cache}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-cache
spec:
  selector: {{- include "cache.labels" . | nindent 4 }}
  ports: [{name: valkey, port: 6379}]
