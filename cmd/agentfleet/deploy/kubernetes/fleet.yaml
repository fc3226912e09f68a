# The replicas. They need the Secret "agentfleet", with AGENTFLEET_DATABASE and MODEL_KEY.
apiVersion: v1
kind: Namespace
metadata:
  name: agentfleet
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agentfleet, namespace: agentfleet}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: agentfleet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentfleet}
    spec:
      serviceAccountName: agentfleet
      enableServiceLinks: false
      # For the pause before the stop, --drain, and handing the sessions over.
      terminationGracePeriodSeconds: 45
      # The hosts' pods get the architecture of the replica that makes them.
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: agentfleet}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agentfleet
          image: agentfleet
          args:
            - serve
            - --dir=/run/agentfleet/dir
            - --launcher=kubernetes
            - --image=$(HOST_IMAGE)
            - --owners-url=https://owners.agentfleet.svc:8444
            - --listen=:8443
            - --public-url=$(PUBLIC_URL)
            - --metrics-listen=:9464
            - --model-url=$(MODEL_URL)
            - --model=$(MODEL)
            - --model-key-env=MODEL_KEY
          envFrom:
            - configMapRef: {name: agentfleet}
            - secretRef: {name: agentfleet}
          env:
            # Named, so that no replica starts without it, on a database of its own.
            - name: AGENTFLEET_DATABASE
              valueFrom:
                secretKeyRef: {name: agentfleet, key: AGENTFLEET_DATABASE}
          ports:
            - {name: door, containerPort: 8443}
            - {name: owners, containerPort: 8444}
            - {name: metrics, containerPort: 9464}
          # No probe asks /health/ready. While the database is down, the replicas must stay to answer 503.
          startupProbe:
            httpGet: &live {scheme: HTTPS, port: door, path: /health/live}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: *live
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # The Services take a moment to stop sending connections here.
            preStop: {sleep: {seconds: 5}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /run/agentfleet}
      volumes:
        # Only copies of what the database has.
        - {name: keys, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: agentfleet, namespace: agentfleet}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentfleet}
---
# For people.
apiVersion: v1
kind: Service
metadata: {name: agentfleet, namespace: agentfleet}
spec:
  selector: {app.kubernetes.io/name: agentfleet}
  ports:
    - {name: door, port: 8443}
---
# For hosts. Never expose it.
apiVersion: v1
kind: Service
metadata: {name: owners, namespace: agentfleet}
spec:
  selector: {app.kubernetes.io/name: agentfleet}
  ports:
    - {name: owners, port: 8444}
