# Scale with `kubectl scale deployment/node --replicas N`, or with an autoscaler. A node holds nothing that must last.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node
spec:
  replicas: 2
  selector:
    matchLabels: {app: callboard-node}
  template:
    metadata:
      labels: {app: callboard-node}
    spec:
      serviceAccountName: callboard
      enableServiceLinks: false
      terminationGracePeriodSeconds: 3600  # SIGTERM lets turns finish, and turn_timeout is an hour
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node
          image: callboard
          args: [callboard, node, --invite, /invites/node/invite, --slots, "2", --health-file, /tmp/healthy]
          envFrom: [{secretRef: {name: agents, optional: true}}]
          # The file is touched whenever the hub answers. There is no liveness probe: a node outlives its hub's restart.
          readinessProbe:
            exec:
              command: [sh, -c, 'test -n "`find /tmp/healthy -mmin -1`"']
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: invite, mountPath: /invites/node, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: invite, secret: {secretName: node-invite, defaultMode: 0440}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
