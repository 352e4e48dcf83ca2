apiVersion: apps/v1
kind: Deployment
metadata:
  name: hir
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: hir }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hir }
    spec:
      enableServiceLinks: false # they would set HIR_PORT to the Service's address
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: hir }
      containers:
        - name: hir
          image: hir
          env:
            - name: HIR_API_KEY
              valueFrom:
                secretKeyRef: { name: hir, key: api-key }
            # Replicas keep no state of their own: feedback goes to Redis.
            - name: HIR_REDIS_URL
              valueFrom:
                secretKeyRef: { name: hir, key: redis-url }
            # Keeps ids hidden if the container restarts while Redis is away.
            - { name: HIR_EVENTS_FOLDER, value: /tmp/events }
            # Go on serving until every proxy has dropped this pod.
            - { name: HIR_DRAIN_SECONDS, value: "10" }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # One worker uses one core. A CPU limit would throttle it while it loads a new version.
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            - { name: kernels, mountPath: /var/cache/hir }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: hir-models }
        - { name: scratch, emptyDir: {} }
        - { name: kernels, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: hir
spec:
  selector: { app.kubernetes.io/name: hir }
  ports:
    - { name: http, port: 80, targetPort: http }
