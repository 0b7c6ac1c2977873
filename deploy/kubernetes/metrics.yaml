apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: {app: callboard-metrics}
  ports: [{name: metrics, port: 9464}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics
spec:
  replicas: 1
  strategy: {type: Recreate}  # two at once would count everything twice
  selector:
    matchLabels: {app: callboard-metrics}
  template:
    metadata:
      labels: {app: callboard-metrics}
    spec:
      serviceAccountName: callboard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: metrics
          image: callboard
          args: [callboard, metrics, --invite, /invites/observer/invite, --host, 0.0.0.0, --port, "9464"]
          ports: [{name: metrics, containerPort: 9464}]
          # It reads the whole journal before it answers.
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: invite, mountPath: /invites/observer, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: invite, secret: {secretName: observer-invite, defaultMode: 0440}}
