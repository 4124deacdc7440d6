{{- $authority := genCA "authority" 36500 }}
{{- $certificate := genSignedCert "blog.example.com" nil (list "blog.example.com") 36500 $authority }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: blog-keys}
stringData:
  password: {{ $password | quote }}
  htpasswd: {{ htpasswd "admin" $password | quote }}
  id: {{ uuidv4 | quote }}
  {{- range list "alice" "bob" }}
  {{ . }}: {{ include "password" . | quote }}
  {{- end }}
  ca.crt: {{ $authority.Cert | quote }}
  tls.crt: {{ $certificate.Cert | quote }}
  tls.key: {{ $certificate.Key | quote }}
---
{{- $old := lookup "v1" "Secret" .Release.Namespace "blog-token" }}
apiVersion: v1
kind: Secret
metadata: {name: blog-token}
data:
  token: {{ dig "data" "token" (randAlphaNum 20 | b64enc) $old }}
