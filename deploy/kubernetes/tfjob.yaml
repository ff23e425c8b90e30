# A Kubeflow TFJob whose parameter servers are tensord. The chief and the workers are your program,
# unchanged. The operator sets TF_CONFIG in each container that is named "tensorflow".
# docs/operations.md says how far this is tested.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: train
spec:
  runPolicy:
    cleanPodPolicy: Running # Stops the parameter servers once the chief has finished.
  tfReplicaSpecs:
    PS:
      replicas: 2
      restartPolicy: OnFailure
      template:
        metadata:
          labels: {app: train}
        spec:
          terminationGracePeriodSeconds: 30 # More than --drain_seconds.
          containers:
            - name: tensorflow
              image: tensord # Built from deploy/Dockerfile.
              # Replaces the image's default --cluster_spec, which would override TF_CONFIG.
              command: ["/opt/tensord/bin/tensord"]
              ports:
                - {name: tfjob-port, containerPort: 2222}
              readinessProbe:
                grpc: {port: 2222}
                periodSeconds: 2
              # Patient, since a restart loses the variables.
              livenessProbe:
                grpc: {port: 2222}
                periodSeconds: 10
                timeoutSeconds: 10
                failureThreshold: 6
              resources:
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
    Chief: &trainer
      replicas: 1
      restartPolicy: OnFailure
      template:
        metadata:
          labels: {app: train}
        spec:
          containers:
            - name: tensorflow
              image: your-training-image
    Worker:
      <<: *trainer
      replicas: 2
---
# Stock tasks have no TLS, so let only the job's own pods in.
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
