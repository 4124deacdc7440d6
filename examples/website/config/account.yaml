apiVersion: v1
kind: Namespace
metadata:
  name: website-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: website-operator
  namespace: website-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: website-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator}
subjects:
  - {kind: ServiceAccount, name: website-operator, namespace: website-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: website-operator-leader-election
  namespace: website-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: website-operator-leader-election}
subjects:
  - {kind: ServiceAccount, name: website-operator, namespace: website-system}
