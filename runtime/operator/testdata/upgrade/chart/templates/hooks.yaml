{{- range $name, $hook := dict "install" "post-install" "migrate" "pre-install,pre-upgrade" "backup" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: blog-{{ $name }}
  annotations:
    helm.sh/hook: {{ $hook }}
    {{- if eq $name "install" }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- end }}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: app, image: "blog:{{ $.Values.version }}"}]}
{{- end }}
