# Tools share the pod's network, so whatever this allows a host, it allows the agent's shell too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agenthost
  namespace: agenthost
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: agenthost
  policyTypes: [Ingress, Egress]
  ingress:
    - from: # the owners
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: agentweaver
      ports:
        - port: https
    - from: # Prometheus
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: metrics
  egress:
    - to: # the cluster's DNS
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to: # the owners, by their pods' ports
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: agentweaver
      ports:
        - port: 443
        - port: 8443
    - to: # the model: narrow this to your provider's addresses
        - ipBlock:
            cidr: 0.0.0.0/0
            # Private networks, and the link-local one where clouds keep their metadata service.
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - port: 443
