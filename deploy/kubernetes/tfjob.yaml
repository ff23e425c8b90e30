# A Kubeflow TFJob whose parameter servers are tensord. The chief and the workers are your program,
# unchanged, in an image that also has tensord's wheel. TFJob is Kubeflow's legacy v1 API.
#
# First make the PersistentVolumeClaim train-data, as docs/kubernetes.md shows, and keep model_dir
# under /data.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: train
spec:
  runPolicy:
    cleanPodPolicy: Running # Stops the other tasks once the job has ended or failed.
    backoffLimit: 4 # Restarts of containers, in all. Without it a failing program reruns for ever.
  tfReplicaSpecs:
    PS:
      replicas: 2
      restartPolicy: OnFailure
      template:
        metadata: &metadata
          labels: {app: train}
          # A sidecar would hide each caller's address, and keep a finished pod running.
          annotations: {sidecar.istio.io/inject: "false"}
        spec:
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 120 # Enough to write 8 GiB of state at 100 MiB/s.
          # One user, since a ps writes into folders that the chief makes.
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch # Or each new pod would open the state to the group.
            seccompProfile: {type: RuntimeDefault}
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: train-data}
          containers:
            - name: tensorflow # The operator gives TF_CONFIG to the container of this name.
              image: tensord:0.2.0 # Built from deploy/Dockerfile.
              # These replace the image's default --cluster_spec, which would override TF_CONFIG.
              args:
                - --state_dir=/data/state
                - --snapshot_seconds=10
                - --restart_wait_seconds=1200
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
              ports: &ports
                - {name: tfjob-port, containerPort: 2222}
              # A successor answers only once it has read the state. Until then it has no name.
              startupProbe:
                grpc: {port: 2222}
                periodSeconds: 1
                failureThreshold: 600
              # There is no readiness probe, since one that failed would take the ps's name away.
              livenessProbe:
                grpc: {port: 2222}
                periodSeconds: 10
                timeoutSeconds: 10
                failureThreshold: 6
              resources:
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
    Chief:
      replicas: 1
      restartPolicy: OnFailure
      template: &trainer
        metadata: *metadata
        spec:
          automountServiceAccountToken: false
          shareProcessNamespace: true # As PID 1, Python would ignore SIGTERM.
          securityContext: *user
          volumes: *volumes
          containers:
            - name: tensorflow
              image: your-training-image:1.0
              command:
                - python
                - -m
                - tensord.run
                - --state_dir=/data/state
                - --restart_wait_seconds=1200
                - --max_memory_mb=5120 # The rest of the container's limit is for Python.
                - train.py
              volumeMounts: *mounts
              ports: *ports
              resources:
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template: *trainer
---
# A coordinator, or a worker with a GPU, is stock and admits anyone. So let only the job's pods in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: train
spec:
  podSelector:
    matchLabels: {app: train}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: train}
