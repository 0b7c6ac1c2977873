# docs/deploy.md has the steps. They make four secrets, which no file here holds:
#   git               for the hub: GH_TOKEN, to clone a private repository and to open pull requests (optional)
#   agents            for the nodes: the agent programs' keys, which agents and checks can read (optional)
#   node-invite, observer-invite   made by the hub once it runs; the pods that need them wait
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: callboard
resources: [namespace.yaml, hub.yaml, nodes.yaml, metrics.yaml, network.yaml]
images:
  - name: callboard
    newName: registry.example.com/callboard  # where you pushed deploy/Dockerfile's image
    newTag: 0.2.0
configMapGenerator:
  - name: hub
    literals:
      - REPOSITORY=https://git.example.com/you/project.git  # cloned once, onto the hub's volume
    files: [gitconfig]
