apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: expandable
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: example.com/none
allowVolumeExpansion: true
---
apiVersion: db.example.com/v1
kind: Database
metadata: {name: carts}
spec: {instances: 1, storage: 1Gi, storageClassName: expandable}
---
apiVersion: db.example.com/v1
kind: Database
metadata: {name: users}
spec: {instances: 1, storage: 1Gi, storageClassName: expandable}
