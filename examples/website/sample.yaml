apiVersion: v1
kind: Secret
metadata:
  name: blog-env
stringData:
  DATABASE_PASSWORD: change-me
---
apiVersion: web.example.com/v1
kind: Website
metadata:
  name: blog
spec:
  image: nginxinc/nginx-unprivileged:1.28
  replicas: 2
  host: blog.example.com
  envSecretName: blog-env
  migration: [echo, static pages have no schema to migrate]
  pages:
    index.html: <h1>Hello</h1>
