# A host as Agentweaver's Environment starts one, going by its source, but with no Kata and no volume claim.
apiVersion: v1
kind: ConfigMap
metadata: {name: agenthost-runtime-v1}
immutable: true
data:
  appsettings.json: |
    {
      "AgentHost": {
        "ConfigureEndpoint": "https://agenthost-runtime.agentweaver.svc.cluster.local:8443/runtime/v1/configure",
        "BrokerAddress": "https://identity-broker.agentweaver.svc.cluster.local:443/",
        "OrchestratorAddress": "https://orchestrator.agentweaver.svc.cluster.local:8443/",
        "EnvironmentAddress": "https://environment.agentweaver.svc.cluster.local:8443/",
        "EventsAddress": "https://events-and-sessions.agentweaver.svc.cluster.local:8443/",
        "ProjectsConfigAddress": "https://projects-config.agentweaver.svc.cluster.local:8443/",
        "Authentication": {
          "Authority": "https://agentweaver.example/",
          "Audience": "https://agenthost-runtime.agentweaver.svc.cluster.local:8443/runtime/v1/configure"
        },
        "Image": {"Digest": "DIGEST", "Platform": "linux/amd64", "CompressedPullBytes": 1},
        "MaximumPendingTurns": 4,
        "ModelBindingsRevision": "1",
        "ModelBindings": {"coding": {"ModelId": "gpt-5.4", "SourceMode": "HostedCopilot"}}
      }
    }
---
apiVersion: v1
kind: Pod
metadata:
  name: host
  labels: {app.kubernetes.io/name: agenthost}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: agenthost
      image: localhost/agenthost@DIGEST
      workingDir: /app
      env:
        - {name: AgentHost__PrivateStateDirectory, value: /state}
        - {name: AgentHost__WorkingDirectory, value: /workspace/agentweaver/project}
        - {name: ASPNETCORE_URLS, value: "https://+:8443"}
        - {name: ASPNETCORE_Kestrel__Certificates__Default__Path, value: /run/agenthost-tls/tls.crt}
        - {name: ASPNETCORE_Kestrel__Certificates__Default__KeyPath, value: /run/agenthost-tls/tls.key}
      startupProbe:
        httpGet: {scheme: HTTPS, port: 8443, path: /health/live}
        periodSeconds: 1
        failureThreshold: 60
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: workspace, mountPath: /workspace/agentweaver/project}
        - {name: state, mountPath: /state}
        - {name: tmp, mountPath: /tmp}
        - {name: settings, mountPath: /app/appsettings.json, subPath: appsettings.json, readOnly: true}
        - {name: tls, mountPath: /run/agenthost-tls, readOnly: true}
        - {name: owner-ca, mountPath: /var/run/service-backend-ca, readOnly: true}
  volumes:
    - {name: workspace, emptyDir: {}}
    - {name: state, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    - {name: settings, configMap: {name: agenthost-runtime-v1, defaultMode: 0440}}
    - {name: tls, secret: {secretName: agenthost-tls, defaultMode: 0440}}
    - {name: owner-ca, configMap: {name: service-backend-ca}}
