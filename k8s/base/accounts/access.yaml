apiVersion: v1
kind: ServiceAccount
metadata:
  name: accounts
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: accounts
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: accounts}
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {app.kubernetes.io/part-of: lastro}}
          podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [payments, cards, reconciler, audit, console]}
      ports: [{port: 50051}]
