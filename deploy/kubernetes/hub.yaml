apiVersion: v1
kind: Service
metadata:
  name: hub
spec:
  selector: {app: callboard-hub}
  ports: [{name: bus, port: 7420}]
---
# One for each repository. Its volume holds the clone, the journal and the keys.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hub
spec:
  serviceName: hub
  replicas: 1
  selector:
    matchLabels: {app: callboard-hub}
  template:
    metadata:
      labels: {app: callboard-hub}
    spec:
      serviceAccountName: callboard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would open the keys to the group
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: clone
          image: callboard
          args:
            - sh
            - -ec
            - |
              test -d /state/repo && exit
              rm -rf /state/cloning
              git clone -- "$REPOSITORY" /state/cloning
              mv /state/cloning /state/repo
          env:
            - {name: GIT_CONFIG_GLOBAL, value: /etc/callboard/gitconfig}
            - name: REPOSITORY
              valueFrom:
                configMapKeyRef: {name: hub, key: REPOSITORY}
          envFrom: [{secretRef: {name: git, optional: true}}]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /etc/callboard, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: hub
          image: callboard
          args: [callboard, hub, --listen, "tcp://0.0.0.0:7420", --advertise, "tcp://hub:7420", --no-local-node]
          workingDir: /state/repo
          env:
            - {name: GIT_CONFIG_GLOBAL, value: /etc/callboard/gitconfig}
          envFrom: [{secretRef: {name: git, optional: true}}]
          ports: [{name: bus, containerPort: 7420}]
          startupProbe:
            tcpSocket: {port: bus}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            tcpSocket: {port: bus}
          livenessProbe:
            tcpSocket: {port: bus}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: settings, mountPath: /etc/callboard, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: settings, configMap: {name: hub}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
