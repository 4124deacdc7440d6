{{- $password := randAlphaNum 32 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-cache
stringData:
  password: {{ $password | quote }}
  valkey.conf: |
    requirepass {{ $password }}
    maxmemory {{ .Values.maxMemory }}
    maxmemory-policy allkeys-lru
    save ""
