# What every context has. `context` becomes the name of the ServiceAccount beside it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - deployment.yaml
  - migration.yaml
  - replicas.yaml
  - certificate.yaml
  - network.yaml
labels:
  - pairs: {app.kubernetes.io/part-of: lastro}
    includeTemplates: true
replacements:
  - source: {kind: ServiceAccount}
    targets:
      - select: {name: context}
        fieldPaths: [metadata.name]
      - select: {name: context-common}
        fieldPaths: [metadata.name]
        options: {delimiter: "-"}
      - select: {kind: Deployment}
        fieldPaths:
          - spec.selector.matchLabels.[app.kubernetes.io/name]
          - spec.template.metadata.labels.[app.kubernetes.io/name]
          - spec.template.spec.serviceAccountName
          - spec.template.spec.topologySpreadConstraints.*.labelSelector.matchLabels.[app.kubernetes.io/name]
          - spec.template.spec.containers.0.args.1
          - spec.template.spec.containers.0.envFrom.0.configMapRef.name
          - spec.template.spec.containers.0.env.[name=CONTEXT].value
          - spec.template.spec.containers.0.env.[name=DATABASE_PASSWORD].valueFrom.secretKeyRef.name
          - spec.template.spec.containers.0.env.[name=REDIS_PASSWORD].valueFrom.secretKeyRef.key
          - spec.template.spec.volumes.[name=tls].projected.sources.0.secret.name
          - spec.template.spec.volumes.[name=database].secret.secretName
          - spec.template.spec.volumes.[name=keys].secret.secretName
        options: {delimiter: "-"}
      - select: {kind: Job}
        fieldPaths:
          - metadata.name
          - spec.template.metadata.labels.[app.kubernetes.io/name]
          - spec.template.spec.serviceAccountName
          - spec.template.spec.containers.0.args.1
          - spec.template.spec.containers.0.env.[name=CONTEXT].value
          - spec.template.spec.containers.0.env.[name=DATABASE_PASSWORD].valueFrom.secretKeyRef.name
          - spec.template.spec.volumes.[name=database].secret.secretName
        options: {delimiter: "-"}
      - select: {kind: Service, labelSelector: app.kubernetes.io/component=service}
        fieldPaths: ["spec.selector.[app.kubernetes.io/name]"]
      - select: {kind: PodDisruptionBudget}
        fieldPaths: ["spec.selector.matchLabels.[app.kubernetes.io/name]"]
      - select: {kind: HorizontalPodAutoscaler}
        fieldPaths: [spec.scaleTargetRef.name]
      - select: {kind: Certificate}
        fieldPaths: [spec.commonName, spec.dnsNames.0, spec.secretName]
        options: {delimiter: "-"}
      - select: {kind: NetworkPolicy, labelSelector: app.kubernetes.io/component=service}
        fieldPaths:
          - spec.podSelector.matchLabels.[app.kubernetes.io/name]
          - spec.ingress.2.from.0.podSelector.matchLabels.[app.kubernetes.io/name]
