# All that the replicas may do. They have no right in their own namespace, and none in the cluster.
apiVersion: v1
kind: ServiceAccount
metadata: {name: agentfleet, namespace: agentfleet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agentfleet, namespace: agentfleet-sessions}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, deletecollection]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], resourceNames: [agenthost], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agentfleet, namespace: agentfleet-sessions}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agentfleet}
subjects:
  - {kind: ServiceAccount, name: agentfleet, namespace: agentfleet}
