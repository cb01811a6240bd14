# All that skilljig needs of a cluster. To let a person run it:
#   kubectl -n skilljig create rolebinding NAME --role skilljig --user NAME
apiVersion: v1
kind: Namespace
metadata:
  name: skilljig
  labels:
    # Cases that ask for root need `baseline`.
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: skilljig, namespace: skilljig}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  # Only for `skilljig doctor`.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
# For CI. The pods do not run as this account, and get no token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: harness, namespace: skilljig}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: harness, namespace: skilljig}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skilljig}
subjects:
  - {kind: ServiceAccount, name: harness, namespace: skilljig}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: no-network, namespace: skilljig}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: skilljig}
  policyTypes: [Ingress, Egress]
