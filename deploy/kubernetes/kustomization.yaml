# Needs a Secret named classifier-monitor with the keys source-url, store-url and token. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: classifier-monitor

resources:
  - deployment.yaml
  - services.yaml
  - disruption-budget.yaml

labels:
  - pairs:
      app.kubernetes.io/name: classifier-monitor
    includeSelectors: true

images:
  - name: classifier-monitor
    newName: registry.example.com/classifier-monitor  # Where you pushed the image.
    newTag: 0.1.0

# Its name carries a hash of the file, so a new config rolls the pods. One that is refused stops the rollout.
configMapGenerator:
  - name: classifier-monitor
    files: [monitor.yaml]
