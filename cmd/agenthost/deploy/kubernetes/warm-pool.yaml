# Hosts that wait, started and unconfigured, for a SandboxClaim. Needs
# kubernetes-sigs/agent-sandbox with its extensions.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: agenthost
  namespace: agenthost
spec:
  replicas: 3
  sandboxTemplateRef: {name: agenthost}
  updateStrategy: {type: Recreate}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: agenthost
  namespace: agenthost
spec:
  # Each sandbox gets a Service of its pod's name, which makes the address in ConfigureEndpoint.
  service: true
  # network-policy.yaml applies. The controller's own default would cut the host off from its owners.
  networkPolicyManagement: Unmanaged
  podTemplate:
    metadata:
      labels:
        app.kubernetes.io/name: agenthost
    spec:
      # A host that has ended is replaced by Orchestrator, under a new fence.
      restartPolicy: Never
      # Time to finish or abort the running turn, and then to settle its usage.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agenthost
          # The same digest as in settings.yaml.
          image: registry.example/agenthost@sha256:0000000000000000000000000000000000000000000000000000000000000000
          args: [serve, --config, /run/agenthost-settings/appsettings.json]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: AGENTWEAVER_HOST_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: AgentHost__ConfigureEndpoint
              value: https://$(POD_NAME).$(POD_NAMESPACE).svc.cluster.local:8443/runtime/v1/configure
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 9464}
          # No probe asks /health/ready. It fails until the host is configured, and
          # nobody can configure a pod that is not ready. It also fails in an outage.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health/live}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health/live}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, because the agent's builds compete with the host for the CPU.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health/live}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # A host that gives up says why in its last lines.
          terminationMessagePolicy: FallbackToLogsOnError
          # The limits cover the agent's tools too.
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 20Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: workspace, mountPath: /workspace}
            - {name: settings, mountPath: /run/agenthost-settings, readOnly: true}
            - {name: tls, mountPath: /run/agenthost-tls, readOnly: true}
            - {name: owner-ca, mountPath: /var/run/service-backend-ca, readOnly: true}
      volumes:
        - {name: state, emptyDir: {}}
        # To resume on another pod, make this a volume that outlives this one.
        - {name: workspace, emptyDir: {}}
        - {name: settings, configMap: {name: agenthost-settings-1}}
        - {name: tls, secret: {secretName: agenthost-tls, defaultMode: 0440}}
        - {name: owner-ca, configMap: {name: service-backend-ca}}
