# A pod on GKE whose volume the Cloud Storage FUSE CSI driver serves with this gcsfuse.
# docs/kubernetes.md says how to build the image. This has not been run on a cluster.
apiVersion: v1
kind: Pod
metadata:
  name: gcsfuse-c-example
  annotations:
    gke-gcsfuse/volumes: "true"
    # By default each volume's daemon takes a quarter of this.
    gke-gcsfuse/memory-limit: 2Gi
    gke-gcsfuse/cpu-limit: "0"
spec:
  serviceAccountName: my-service-account
  securityContext:
    # Lets the sidecar write to gke-gcsfuse-buffer.
    fsGroup: 1000
  containers:
    # The driver's webhook takes only the image from this entry.
    - name: gke-gcsfuse-sidecar
      image: registry.example/gcsfuse-c:0.1.0
    - name: job
      image: debian:12
      command: [ls, -l, /data]
      volumeMounts:
        - {name: data, mountPath: /data}
  restartPolicy: Never
  volumes:
    - name: data
      csi:
        driver: gcsfuse.csi.storage.gke.io
        volumeAttributes:
          bucketName: my-bucket
          mountOptions: read_ahead_kb=1024
    # What cannot be sent as the pod stops is saved here. Without this volume it goes with the pod.
    - name: gke-gcsfuse-buffer
      persistentVolumeClaim:
        claimName: my-buffer
