apiVersion: v1
kind: Namespace
metadata:
  name: callboard
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# It has no rights, and no pod gets its token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: callboard
automountServiceAccountToken: false
