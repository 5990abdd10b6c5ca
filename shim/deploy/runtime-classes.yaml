# The overhead is for the pod's shim, its pause container and a supervisor for each of a few containers.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runberm
handler: runberm
overhead:
  podFixed:
    cpu: 10m
    memory: 8Mi
scheduling:
  nodeSelector:
    runberm.io/ready: "true"
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: runberm-strict
handler: runberm-strict
overhead:
  podFixed:
    cpu: 10m
    memory: 8Mi
scheduling:
  nodeSelector:
    runberm.io/ready: "true"
