name: hir

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Trains the demo model into its volume, once. With HIR_MODELS set, it has nothing to do.
  demo:
    <<: *hardened
    build: .
    environment:
      OWN_MODELS: ${HIR_MODELS:-}
    command: [sh, -c, '[ -n "$$OWN_MODELS" ] || hir demo --out /models --no-serve']
    healthcheck:
      disable: true
    volumes:
      - demo-models:/models

  hir:
    <<: *hardened
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    environment:
      HIR_REDIS_URL: redis://redis:6379
      HIR_EVENTS_FOLDER: /var/lib/hir # keeps ids hidden through a restart while Redis is away
      HIR_NO_AUTH: "true" # the port is published on loopback only; a key, if there is one, still applies
      HIR_API_KEY:
      HIR_WRITE_KEY:
      HIR_WORKERS:
    ports: ["127.0.0.1:${HIR_PORT:-8000}:8000"]
    volumes:
      - ${HIR_MODELS:-demo-models}:/models:ro
      - events:/var/lib/hir
    depends_on:
      demo: { condition: service_completed_successfully }
      redis: { condition: service_healthy }

  # Only cached keys expire, so volatile-lru never evicts a feedback event, and each event is synced to disk.
  redis:
    <<: *hardened
    image: redis:7.4-alpine
    restart: unless-stopped
    user: redis
    command: redis-server --maxmemory 512mb --maxmemory-policy volatile-lru --appendonly yes --appendfsync always --save ""
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 1m
    volumes:
      - redis:/data

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    configs:
      - { source: api-key, target: /run/hir-api-key }

  # Read-only, with no accounts and so no default password.
  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/hir.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana:/etc/grafana/provisioning:ro
    depends_on: [prometheus]

configs:
  api-key:
    content: ${HIR_API_KEY:-none}

volumes:
  demo-models:
  events:
  redis:
  prometheus:
