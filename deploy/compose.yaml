# A hub on your repository, and nodes that see nothing of your machine. docs/deploy.md has the steps.
name: callboard

x-confined: &confined
  image: callboard:0.2.0
  pull_policy: never
  user: ${CALLBOARD_USER:?Set CALLBOARD_USER to the output of id -u, a colon and the output of id -g}
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-repository: &repository
  type: bind
  source: ${CALLBOARD_REPOSITORY:?Set CALLBOARD_REPOSITORY to the full path of your repository}
  target: /repo
  bind: {create_host_path: false}

services:
  # It has your repository, and neither a model key nor a way out.
  hub:
    <<: *confined
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [callboard, hub, --listen, "tcp://0.0.0.0:7420", --advertise, "tcp://hub:7420", --no-local-node]
    working_dir: /repo
    environment:  # your ~/.gitconfig is not in the container
      GIT_AUTHOR_NAME: &name ${GIT_AUTHOR_NAME:-Callboard}
      GIT_AUTHOR_EMAIL: &email ${GIT_AUTHOR_EMAIL:-callboard@example.com}
      GIT_COMMITTER_NAME: *name
      GIT_COMMITTER_EMAIL: *email
    volumes: [*repository, "state:/state"]
    networks: [bus]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 7420), 3)"]
      interval: 5s

  # Makes the two invites once, and exits.
  invites:
    <<: *confined
    command:
      - sh
      - -ec
      - |
        for role in node observer; do
          test -s /invites/$$role/invite || callboard invite $$role --out /invites/$$role/invite
        done
    working_dir: /repo
    volumes: [*repository, "state:/state", "node-invite:/invites/node", "observer-invite:/invites/observer"]
    network_mode: none
    pid: service:hub  # with ids of its own, it could take its parent for the hub, and itself for an agent
    restart: "no"
    depends_on:
      hub: {condition: service_healthy}

  # Agents and checks run here. Code comes over the bus, and no folder of your machine is mounted.
  node:
    <<: *confined
    command: [callboard, node, --invite, /invites/node/invite, --slots, "2", --health-file, /tmp/healthy]
    env_file: [{path: agents.env, required: false}]
    volumes: [/state, "node-invite:/invites/node:ro"]
    networks: [bus, outside]
    healthcheck:
      test: [CMD, sh, -c, 'test -n "$$(find /tmp/healthy -mmin -1)"']
      interval: 10s
    stop_grace_period: 1h  # SIGTERM lets turns finish, and turn_timeout is an hour
    deploy:
      replicas: 2
      resources:
        limits: {memory: 4g, pids: 4096}
    depends_on: &invited
      invites: {condition: service_completed_successfully}

  metrics:
    <<: *confined
    command: [callboard, metrics, --invite, /invites/observer/invite, --host, 0.0.0.0, --port, "9464"]
    volumes: ["observer-invite:/invites/observer:ro"]
    networks: [bus, outside]
    ports: ["127.0.0.1:9464:9464"]
    depends_on: *invited

networks:
  bus: {internal: true}
  outside: {}

volumes:
  state: {}
  node-invite: {}
  observer-invite: {}
