# A pod that mounts a bucket with no CSI driver, on Kubernetes 1.29 or later.
# docs/kubernetes.md says how to build the image. This has not been run on a cluster.
apiVersion: v1
kind: Pod
metadata:
  name: gcsfuse-c-example
spec:
  # The job's own time to stop, and then the daemon's minute.
  terminationGracePeriodSeconds: 120
  initContainers:
    - name: gcsfuse
      image: registry.example/gcsfuse-c:0.1.0
      # Starts before the job, and stops after it.
      restartPolicy: Always
      args: [--foreground, -o, allow_other, --temp-dir=/buffer, my-bucket, /data]
      securityContext:
        # Kubernetes lets no other container's mounts propagate.
        privileged: true
        runAsUser: 0
        readOnlyRootFilesystem: true
      resources:
        limits: {memory: 2Gi}
      # Fails until the bucket is mounted.
      startupProbe:
        exec:
          command: [/gcsfuse, stats, --json, /data]
        periodSeconds: 1
        failureThreshold: 60
      volumeMounts:
        - {name: data, mountPath: /data, mountPropagation: Bidirectional}
        - {name: buffer, mountPath: /buffer}
  containers:
    - name: job
      image: debian:12
      command: [ls, -l, /data]
      volumeMounts:
        - {name: data, mountPath: /data, mountPropagation: HostToContainer}
  restartPolicy: Never
  volumes:
    - {name: data, emptyDir: {}}
    - {name: buffer, emptyDir: {}}
