# Nothing goes in or out but name look-ups and what the policies below allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-hub
spec:
  podSelector:
    matchLabels: {app: callboard-hub}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [callboard-node, callboard-metrics]}]
      ports: [{port: 7420}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-hub
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [callboard-node, callboard-metrics]}]
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: callboard-hub}
      ports: [{port: 7420}]
---
# HTTPS to public addresses: the git host, model providers and package registries. Private and link-local ranges,
# where other workloads and the cloud's metadata service are, stay closed. Add your own mirrors here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-internet
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [callboard-hub, callboard-node]}]
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-metrics
spec:
  podSelector:
    matchLabels: {app: callboard-metrics}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}  # where your Prometheus runs
      ports: [{port: 9464}]
