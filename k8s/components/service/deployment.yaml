apiVersion: apps/v1
kind: Deployment
metadata:
  name: context
  labels: {app.kubernetes.io/component: service}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
  template:
    metadata:
      labels: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      serviceAccountName: context
      # For the preStop sleep, then for handing its partitions over, then for the calls in flight.
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: context, app.kubernetes.io/component: service}
      containers:
        - name: main
          image: lastro
          args: [serve, context]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          envFrom:
            - configMapRef: {name: context-settings}
          env:
            - {name: CONTEXT, value: context}
            - name: DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: context-db-login, key: password}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: valkey-passwords, key: context}}
            - name: LASTRO_DATABASE_URL
              value: postgresql://app:$(DATABASE_PASSWORD)@$(CONTEXT)-db-rw:5432/lastro?sslmode=verify-full&sslrootcert=/etc/lastro/database/ca.crt
            - name: LASTRO_REDIS_URL
              value: rediss://$(CONTEXT):$(REDIS_PASSWORD)@valkey.lastro.svc:6379?ssl_ca_certs=/etc/lastro/tls/ca.crt
            - {name: LASTRO_LISTEN, value: "0.0.0.0:50051"}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Where other replicas and clients reach it. Lastro puts an IPv6 address in brackets.
            - {name: LASTRO_ADVERTISE_ADDRESS, value: "$(POD_IP):50051"}
            - {name: LASTRO_HEALTH_LISTEN, value: "0.0.0.0:50052"}
            - {name: LASTRO_METRICS_LISTEN, value: "0.0.0.0:9464"}
            - {name: LASTRO_TLS_DIR, value: /etc/lastro/tls}
            - {name: LASTRO_POLICY_FILE, value: /etc/lastro/policy/policy.toml}
            - {name: LASTRO_SECRETS_DIR, value: /etc/lastro/keys}
            - {name: LASTRO_ACCOUNTS_ADDRESS, value: "accounts.lastro.svc:50051"}
            - {name: LASTRO_PAYMENTS_ADDRESS, value: "payments.lastro.svc:50051"}
            - {name: LASTRO_CARDS_ADDRESS, value: "cards.lastro-cards.svc:50051"}
            - {name: LASTRO_RECONCILER_ADDRESS, value: "reconciler.lastro.svc:50051"}
            - {name: LASTRO_AUDIT_ADDRESS, value: "audit.lastro.svc:50051"}
          # They name no service, so a fenced pod passes them: `lastro recover` must reach it.
          startupProbe: {grpc: {port: 50052}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {grpc: {port: 50052}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50052}, timeoutSeconds: 5, failureThreshold: 6}
          lifecycle:
            # Keeps serving while its address leaves DNS.
            preStop: {sleep: {seconds: 10}}
          resources:
            # A replica is one process, and uses little more than one core.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /etc/lastro/tls, readOnly: true}
            - {name: database, mountPath: /etc/lastro/database, readOnly: true}
            - {name: policy, mountPath: /etc/lastro/policy, readOnly: true}
            - {name: keys, mountPath: /etc/lastro/keys, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        # Not the Secret's own ca.crt, which cert-manager overwrites with the one current authority.
        - name: tls
          projected:
            sources:
              - secret:
                  name: context-tls
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              - configMap: {name: trusted-authorities, items: [{key: ca.crt, path: ca.crt}]}
        - {name: database, secret: {secretName: context-db-ca, items: [{key: ca.crt, path: ca.crt}]}}
        - {name: policy, configMap: {name: policy}}
        - {name: keys, secret: {secretName: context-keys, optional: true}}
        - {name: scratch, emptyDir: {sizeLimit: 10Gi}}
