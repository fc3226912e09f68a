# Takes one host from the pool. Its address appears in status.sandbox.serviceFQDN.
# Suspend the host first: the controller's Services drop a stopping one from DNS.
# Delete the claim, not its pod: the controller would put a blank host at the same address.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata:
  name: session-1
  namespace: agenthost
spec:
  warmPoolRef: {name: agenthost}
