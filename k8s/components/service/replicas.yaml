# Headless, so that a client learns every replica's address and can call each partition's owner.
apiVersion: v1
kind: Service
metadata:
  name: context
  labels: {app.kubernetes.io/component: service}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
  ports:
    - {name: grpc, port: 50051, appProtocol: tcp}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: context
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: context}
  minReplicas: 2
  maxReplicas: 16 # One for each partition. A further replica would own none.
  # A replica works only on its own partitions, so a new one takes CPU off the others. Consumer lag
  # would be a worse signal: it also grows when a database or another service is the limit.
  metrics:
    # 16 partitions seldom divide evenly, so the busiest replica may do nearly twice the average.
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
  # Each change moves partitions, whose new owners start with empty caches.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 30
      policies: [{type: Percent, value: 100, periodSeconds: 60}]
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: context
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
