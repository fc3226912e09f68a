# A second wall behind the hosts' own network gate. No host is launched without this policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: agenthost, namespace: agentfleet-sessions}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: &replicas
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: agentfleet}
          podSelector:
            matchLabels: {app.kubernetes.io/name: agentfleet}
      ports:
        - port: 8443
  egress:
    - to: *replicas
      ports:
        - port: 8444
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to: # the model, MCP servers, and what --allow-net lists
        - ipBlock:
            cidr: 0.0.0.0/0
            # Private networks, and the link-local one where clouds keep their metadata service.
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - port: 80
        - port: 443
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: agentfleet, namespace: agentfleet}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: agentfleet}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: door
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: agentfleet-sessions}
      ports:
        - port: owners
    - from: # Prometheus
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: metrics
