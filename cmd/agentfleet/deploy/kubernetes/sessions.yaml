# Where the replicas make each session's pod, Secret and volume claim. Put nothing else here.
apiVersion: v1
kind: Namespace
metadata:
  name: agentfleet-sessions
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Gives each host its name in DNS, from its start to the end of its last turn.
apiVersion: v1
kind: Service
metadata: {name: agenthost, namespace: agentfleet-sessions}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: agenthost}
  ports:
    - {name: https, port: 8443}
---
# What one host and its tools get.
apiVersion: v1
kind: LimitRange
metadata: {name: agenthost, namespace: agentfleet-sessions}
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 250m, memory: 512Mi, ephemeral-storage: 1Gi}
      default: {cpu: "2", memory: 4Gi, ephemeral-storage: 20Gi}
