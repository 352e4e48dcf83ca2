apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [storage.yaml, serving.yaml, scaling.yaml, retraining.yaml]
images:
  - name: hir
    newName: registry.example.com/hir
    newTag: 0.2.0
