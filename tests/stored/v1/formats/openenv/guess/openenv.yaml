spec_version: 1
name: guess
version: 0.1.0
type: space
runtime: fastapi
app: server.app:app
port: 8000
validation:
  reward:
    range: [0.0, 1.0]
    floor_margin: 0.5
  resources:
    cpu: 1.0
    memory_mb: 512
    disk_mb: 256
    episode_timeout_s: 10.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [game]
