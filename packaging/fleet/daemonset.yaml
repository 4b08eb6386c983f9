# Push the image of the Containerfile to your registry, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpbpf
  labels:
    app.kubernetes.io/name: gpbpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpbpf
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpbpf
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9472"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: gpbpf
          image: gpbpf:0.1.0
          args: [serve, --listen, ":9472"]
          ports:
            - name: metrics
              containerPort: 9472
          readinessProbe:
            httpGet:
              path: /
              port: metrics
          # No CPU limit: a throttled gpbpf would be late to take its probes off.
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The default profiles forbid reading other pods' processes, and perf events.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # Before Linux 6.6, also SYS_ADMIN, which needs allowPrivilegeEscalation.
              add: [BPF, PERFMON, SYS_PTRACE, CHECKPOINT_RESTORE, DAC_READ_SEARCH]
          volumeMounts:
            - name: pod-names
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: pod-names
          hostPath:
            path: /var/log/pods
