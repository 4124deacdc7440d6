apiVersion: apps/v1
kind: Deployment
metadata: {name: blog}
spec:
  selector: {matchLabels: {app: blog}}
  template:
    metadata:
      labels: {app: blog}
      annotations:
        checksum: {{ include (print .Template.BasePath "/secrets.yaml") . | sha256sum | quote }}
        revision: "{{ .Release.Revision }}"
        deployed: "{{ now | unixEpoch }}"
    spec: {containers: [{name: app, image: "blog:{{ .Values.version }}"}]}
