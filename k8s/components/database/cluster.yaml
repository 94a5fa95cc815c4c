apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: cluster
spec:
  imageName: ghcr.io/cloudnative-pg/postgresql:18-minimal-trixie
  # Three, so that a commit still finds a standby while one instance is away.
  instances: 3
  primaryUpdateMethod: switchover
  affinity: {topologyKey: topology.kubernetes.io/zone}
  inheritedMetadata:
    annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9187"}
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 8Gi}
  postgresql:
    # Without a standby, commits wait. No standby is promoted unless it is known to have them all.
    synchronous: {method: any, number: 1, dataDurability: required, failoverQuorum: true}
    parameters:
      shared_buffers: 2GB
      # Up to 25 for each of 16 replicas and of the two more in a rollout, and 50 for people and jobs.
      max_connections: "500"
      max_wal_size: 8GB
      max_slot_wal_keep_size: 64GB # A standby or subscriber that stops must not fill the disk.
      archive_timeout: 1min
      log_error_verbosity: terse # An error's details would quote rows, with personal data.
    pg_hba:
      - hostnossl all all all reject
  # Read only when the Cluster is created. Never initdb: a lost ledger must not come back empty.
  bootstrap:
    recovery: {source: restore, database: lastro, owner: owner}
  managed:
    roles:
      - {name: app, login: true, passwordSecret: {name: cluster-login}}
  plugins:
    - name: barman-cloud.cloudnative-pg.io
      isWALArchiver: true
      parameters: {barmanObjectName: region-a, serverName: archive}
  # Each region archives to its own bucket, and the one that is not primary replays the other's.
  replica: {self: region-a, primary: region-a, source: region-b}
  externalClusters:
    - name: region-a
      plugin:
        name: barman-cloud.cloudnative-pg.io
        parameters: {barmanObjectName: region-a, serverName: archive}
    - name: region-b
      plugin:
        name: barman-cloud.cloudnative-pg.io
        parameters: {barmanObjectName: region-b, serverName: archive}
    - name: restore
      plugin:
        name: barman-cloud.cloudnative-pg.io
        parameters: {barmanObjectName: region-a, serverName: archive}
