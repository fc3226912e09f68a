# Takes one host from the pool. Its address appears in status.sandbox.serviceFQDN.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: session-1
  namespace: agenthost
spec:
  warmPoolRef: {name: agenthost}
