# The fields of Kubeflow's TFJob that a manifest may set. A template is checked when it becomes a Pod.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tfjobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: TFJob, plural: tfjobs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [tfReplicaSpecs]
              properties:
                enableDynamicWorker: {type: boolean}
                successPolicy: {type: string, enum: ["", AllWorkers]}
                runPolicy:
                  type: object
                  properties:
                    activeDeadlineSeconds: {type: integer}
                    backoffLimit: {type: integer}
                    cleanPodPolicy: {type: string, enum: [All, Running, None]}
                    suspend: {type: boolean}
                    ttlSecondsAfterFinished: {type: integer}
                tfReplicaSpecs:
                  type: object
                  properties:
                    Chief: &replica
                      type: object
                      properties:
                        replicas: {type: integer}
                        restartPolicy: {type: string, enum: [Always, OnFailure, Never, ExitCode]}
                        template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    Evaluator: *replica
                    Master: *replica
                    PS: *replica
                    Worker: *replica
