# A placeholder with an ephemeral volume.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 4
  placeholder:
    volumes:
      - name: scratch
        ephemeral:
          storageClassName: local
          accessModes: [ReadWriteOnce]
          volumeMode: Block
          volumeAttributesClassName: fast
          selector: {matchLabels: {disk: nvme}, matchExpressions: [{key: tier, operator: In, values: [a]}]}
          resources: {requests: {storage: 1Gi}, limits: {storage: 2Gi}}
