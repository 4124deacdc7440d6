{{ define "password" }}{{ randAlphaNum 20 }}{{ end }}
