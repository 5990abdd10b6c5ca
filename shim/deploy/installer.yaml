# Installs runberm on every Linux node. Set the image to one that you built from Containerfile.
apiVersion: v1
kind: Namespace
metadata:
  name: runberm-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: installer
  namespace: runberm-system
---
# For the node's label. The ConfigMap comes as a volume, which takes no right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: runberm-installer
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: runberm-installer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: runberm-installer
subjects:
  - kind: ServiceAccount
    name: installer
    namespace: runberm-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: installer
  namespace: runberm-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: runberm-installer
  # An upgrade stops at the first node where it fails.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: runberm-installer
    spec:
      serviceAccountName: installer
      nodeSelector:
        kubernetes.io/os: linux
      # It enters the namespaces of the node's init, to write its files and restart containerd.
      hostPID: true
      containers:
        - name: installer
          image: registry.example.com/runberm-installer:0.1.0
          args: [install]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            privileged: true
          readinessProbe:
            exec:
              command: [test, -e, /tmp/ready]
          resources:
            requests:
              cpu: 5m
              memory: 32Mi
          volumeMounts:
            - name: settings
              mountPath: /settings
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: runberm
