# Two workers and two parameter servers, all tensord, with mutual TLS. They are the pods of one Job,
# so Kubernetes itself stops them when training has ended or failed. Needs Kubernetes 1.31.
#
# First make the Secret tensord-tls and the PersistentVolumeClaim tensord-data, as docs/kubernetes.md
# shows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tensord
data:
  # The first pods are the workers. The Job's completions and parallelism count all of them.
  WORKERS: "2"
  CLUSTER: >-
    {"worker": ["train-0.tensord:2222", "train-1.tensord:2222"],
    "ps": ["train-2.tensord:2222", "train-3.tensord:2222"]}
---
apiVersion: v1
kind: Service
metadata:
  name: tensord
spec:
  clusterIP: None
  # A ps must have its name before the training image has been pulled, and while it stops.
  publishNotReadyAddresses: true
  selector: {app: tensord}
  ports:
    - {name: grpc, port: 2222}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # Training has ended when the first worker's program has.
  successPolicy:
    rules:
      - succeededIndexes: "0"
  # It has failed when any one pod has failed four times. An eviction is no failure.
  backoffLimitPerIndex: 3
  maxFailedIndexes: 0
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
  podReplacementPolicy: Failed # A ps's successor starts once the state has been written.
  template:
    metadata:
      labels: {app: tensord}
    spec:
      subdomain: tensord
      restartPolicy: Never
      automountServiceAccountToken: false
      shareProcessNamespace: true # As PID 1, sleep and Python would ignore SIGTERM.
      terminationGracePeriodSeconds: 120 # Enough to write 8 GiB of state at 100 MiB/s.
      # One user: a ps writes into folders that the program makes, and a worker takes plain text
      # only from its own user and root.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # Or each new pod would open the state to the group.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tls
          secret: {secretName: tensord-tls, defaultMode: 0440}
        - name: data
          persistentVolumeClaim: {claimName: tensord-data}
      initContainers:
        - name: tensord
          image: tensord:0.2.0 # Built from deploy/Dockerfile.
          restartPolicy: Always # A sidecar: it starts before the program, and is stopped after it.
          command:
            - sh
            - -c
            - |
              job=worker index=$JOB_COMPLETION_INDEX
              if [ "$index" -ge "$WORKERS" ]; then
                job=ps index=$((index - WORKERS))
                set -- "$@" --tls_only
              fi
              export TF_CONFIG="{\"cluster\": $CLUSTER, \"task\": {\"type\": \"$job\", \"index\": $index}}"
              exec /opt/tensord/bin/tensord "$@"
            - sh
          args:
            - --tls_cert=/etc/tensord/tls.crt
            - --tls_key=/etc/tensord/tls.key
            - --tls_ca=/etc/tensord/ca.crt
            - --state_dir=/data/state
            - --snapshot_seconds=10
            - --restart_wait_seconds=1200 # A Job waits up to 10 minutes before it replaces a pod.
          envFrom:
            - configMapRef: {name: tensord}
          volumeMounts:
            - {name: tls, mountPath: /etc/tensord, readOnly: true}
            - {name: data, mountPath: /data}
          ports:
            - {name: grpc, containerPort: 2222}
          # It only connects, because the kubelet has no certificate.
          startupProbe:
            tcpSocket: {port: 2222}
            periodSeconds: 1
            failureThreshold: 600
          resources:
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
      containers:
        # Your program, which opens its session on $TENSORD_TARGET. Beside a ps it does not run.
        - name: program
          image: your-training-image:1.0
          command:
            - sh
            - -c
            - |
              if [ "$INDEX" -ge "$WORKERS" ]; then exec sleep infinity; fi
              exec python train.py
          envFrom:
            - configMapRef: {name: tensord}
          env:
            - name: INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}
            - name: TF_CONFIG
              value: '{"cluster": $(CLUSTER), "task": {"type": "worker", "index": $(INDEX)}}'
            - name: TENSORD_TARGET
              value: grpc://localhost:2222
          volumeMounts:
            - {name: data, mountPath: /data}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
