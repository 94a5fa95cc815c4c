# Whom each service and database lets in is decided at that end.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: context-common
  labels: {app.kubernetes.io/component: service}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: context}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {lastro/caller: "true"}}
      ports: [{port: 50051}]
    - from:
        - namespaceSelector: {matchLabels: {lastro/monitoring: "true"}}
      ports: [{port: 9464}]
    # Its own replicas, which pass commands on to each partition's owner.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
      ports: [{port: 50051}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {app.kubernetes.io/part-of: lastro}}
      ports: [{port: 50051}, {port: 5432}, {port: 6379}]
    - to:
        - namespaceSelector: {matchLabels: {lastro/monitoring: "true"}}
      ports: [{port: 4317}, {port: 4318}]
