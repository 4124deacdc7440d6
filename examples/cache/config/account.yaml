apiVersion: v1
kind: Namespace
metadata:
  name: cache-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cache-operator
  namespace: cache-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cache-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cache-operator}
subjects:
  - {kind: ServiceAccount, name: cache-operator, namespace: cache-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cache-operator-leader-election
  namespace: cache-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cache-operator-leader-election}
subjects:
  - {kind: ServiceAccount, name: cache-operator, namespace: cache-system}
