# A placeholder whose claims all members share.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
spec:
  minMember: 4
  placeholder:
    resourceClaims: [{name: fabric, resourceClaimName: fabric}]
    volumes: [{name: data, claimName: dataset}]
