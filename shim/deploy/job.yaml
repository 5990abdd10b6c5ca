# One task under `strict`. Read its output, and what it was denied if it fails, with: kubectl logs job/task
apiVersion: batch/v1
kind: Job
metadata:
  name: task
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      annotations:
        io.runberm.timeout: 30s
        io.runberm.agent: example
    spec:
      runtimeClassName: runberm-strict
      restartPolicy: Never
      enableServiceLinks: false
      containers:
        - name: task
          image: docker.io/library/python:3-slim
          command: [python3, -c, "print(sum(range(1000)))"]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              cpu: 500m
              memory: 256Mi
