# What the installer keeps in /etc/runberm on every node. Whoever may edit this decides how pods are contained.
# Any key but the two configs is a profile: NAME.json.
apiVersion: v1
kind: ConfigMap
metadata:
  name: runberm
  namespace: runberm-system
data:
  # For the RuntimeClass runberm.
  config.json: |
    { "version": 1, "profile": "default" }
  # For the RuntimeClass runberm-strict.
  config-strict.json: |
    { "version": 1, "profile": "strict" }
