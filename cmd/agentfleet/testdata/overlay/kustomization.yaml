# What the test on a node changes in the shipped files. It adds them, and fleet.env.
resources: [shipped]
images:
  - {name: registry.example/agentfleet, newName: localhost/agentfleet, newTag: test}
configMapGenerator:
  - {name: agentfleet, namespace: agentfleet, behavior: merge, envs: [fleet.env]}
  - {name: mcp, namespace: agentfleet, files: [mcp.json]}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow-http}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow-net=$(ALLOW_NET)}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --deny=exec.shell(whoami)}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --drain=1s}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --idle=20s}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --mcp=/run/mcp/mcp.json}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: mcp, mountPath: /run/mcp}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: mcp, configMap: {name: mcp}}}
