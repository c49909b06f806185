# Open WebUI on http://localhost:3000, talking to your provider through contextfold.
#
#   UPSTREAM=https://api.openai.com/v1 UPSTREAM_KEY=sk-... docker compose -f compose.example.yaml up
#
# Without UPSTREAM it uses Ollama on the host, which must listen on an address that containers can reach.
name: contextfold

services:
  contextfold:
    build: .
    restart: unless-stopped
    # Longer than timeouts.shutdown, so that open streams can finish.
    stop_grace_period: 40s
    environment:
      CONTEXTFOLD_UPSTREAM: ${UPSTREAM:-http://host.docker.internal:11434}
      # Optional. It opens the dashboard, on http://localhost:8787/dashboard.
      CONTEXTFOLD_ACCESS__ADMIN_KEY: ${ADMIN_KEY:-}
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - contextfold:/data

  open-webui:
    image: openwebui/open-webui:latest
    restart: unless-stopped
    depends_on:
      contextfold:
        condition: service_healthy
    environment:
      OPENAI_API_BASE_URL: http://contextfold:8787/v1
      # contextfold passes it on. Memories need a real key here, so for a provider that takes none, make one up.
      OPENAI_API_KEY: ${UPSTREAM_KEY:?set it to your provider's key, or to a long random text if it takes none}
      OPENAI_API_CONFIGS: '{"0": {"headers": {"X-Task": "{{TASK}}"}}}'
      ENABLE_FORWARD_USER_INFO_HEADERS: "true"
      ENABLE_OLLAMA_API: "false"
    ports:
      - 127.0.0.1:3000:8080
    volumes:
      - open-webui:/app/backend/data

volumes:
  contextfold:
  open-webui:
