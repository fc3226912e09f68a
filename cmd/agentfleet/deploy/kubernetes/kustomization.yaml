# A fleet, as docs/fleet.md describes it. Set the two images and the model here, or in an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [fleet.yaml, sessions.yaml, rbac.yaml, network.yaml]

images:
  - {name: agentfleet, newName: registry.example/agentfleet, newTag: latest}

# Its name has a hash of its content, so a change replaces the replicas, and they replace the hosts.
configMapGenerator:
  - name: agentfleet
    namespace: agentfleet
    literals:
      - HOST_IMAGE=registry.example/agenthost@sha256:DIGEST
      - MODEL_URL=https://models.example/v1
      - MODEL=your-model
      - PUBLIC_URL=https://localhost:8443
