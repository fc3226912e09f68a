# What all hosts share. docs/reference/settings.md lists the keys. The addresses, the
# image's digest and size, and the model are examples: replace them.
apiVersion: v1
kind: ConfigMap
metadata:
  # Hosts read this once. So a change takes a new number, here and in the pods, which replaces a pool's waiting hosts.
  name: agenthost-settings-1
  namespace: agenthost
immutable: true
data:
  appsettings.json: |
    {
      "AgentHost": {
        "OrchestratorAddress": "https://orchestrator.agentweaver.svc.cluster.local",
        "EnvironmentAddress": "https://environment.agentweaver.svc.cluster.local",
        "BrokerAddress": "https://identity.agentweaver.svc.cluster.local",
        "EventsAddress": "https://events.agentweaver.svc.cluster.local",
        "Authentication": {
          "Authority": "https://identity.agentweaver.svc.cluster.local/",
          "Audience": "agenthost"
        },
        "Image": {
          "Digest": "sha256:0000000000000000000000000000000000000000000000000000000000000000",
          "Platform": "linux/amd64",
          "CompressedPullBytes": 1
        },
        "MaximumPendingTurns": 16,
        "MetricsAddress": ":9464",
        "ModelBindingsRevision": "1",
        "ModelBindings": {
          "default": {
            "ModelId": "your-model",
            "SourceMode": "Byok",
            "Provider": { "Type": "openai", "BaseUrl": "https://models.example/v1" }
          }
        }
      }
    }
