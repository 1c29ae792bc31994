---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gangtemplates.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: GangTemplate
    listKind: GangTemplateList
    plural: gangtemplates
    shortNames:
    - gt
    singular: gangtemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.topology.required
      name: Required
      type: string
    - jsonPath: .spec.expectedRunSeconds
      name: Expected run
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GangTemplate holds the settings of every gang in its namespace that names it, in the pod label
          lockstep-scheduler.io/gang or in a PodGroup's gangTemplate. A change applies to those that exist too.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The settings. Each applies to a gang whose groups do not
              set it.
            properties:
              expectedRunSeconds:
                description: 'How long a run of the gang takes at most, from its first
                  bind. It is a promise and no limit: see the PodGroup''s field.'
                format: int32
                minimum: 1
                type: integer
              memberLossPolicy:
                description: |-
                  What happens when a running gang has lost members and is still below its minimum after repairSeconds.
                  Keep leaves the others running. DeleteGroup deletes the bound members of the whole gang.
                  If absent, it is inherited; the built-in default is Keep.
                enum:
                - Keep
                - DeleteGroup
                type: string
              mode:
                description: |-
                  What the gang does while there is too little room. Strict holds nothing until the whole gang fits.
                  NonStrict holds room as it comes free, for at most scheduleTimeoutSeconds.
                  If absent, it is inherited; the built-in default is Strict.
                enum:
                - Strict
                - NonStrict
                type: string
              repairSeconds:
                description: |-
                  How long the room of a lost member is kept for its replacement. 0 means not at all.
                  If absent, it is inherited; the built-in default is 30.
                format: int32
                minimum: 0
                type: integer
              reserveAfterSeconds:
                description: |-
                  How long the gang waits before it starts to hold room as it comes free, so that smaller jobs
                  cannot starve it. 0 means at once and -1 never.
                  If absent, it is inherited; the built-in default is 300.
                format: int32
                minimum: -1
                type: integer
              scheduleTimeoutSeconds:
                description: |-
                  The longest time for which a NonStrict gang gathers room, and for which unused minResources are held.
                  If absent, 0 or less, it is inherited; the built-in default is 60.
                format: int32
                type: integer
              topology:
                description: |-
                  How close the members must be to each other. It applies to the whole gang if all its PodGroups name
                  this template, and otherwise to each of those that do.
                properties:
                  preferred:
                    description: |-
                      A node label key. Members use as few domains of this label as the scheduler can find,
                      inside the required domain if there is one.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  required:
                    description: |-
                      A node label key. All members run in one domain of this label, or the gang waits.
                      Nodes without the label are left out.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key, such as topology.kubernetes.io/zone
                      rule: '!format.qualifiedName().validate(self).hasValue()'
                  segments:
                    description: |-
                      Cuts the members into runs of consecutive ranks, each of which needs one domain.
                      A PodGroup's own segments take the place of its GangGroup's.
                    properties:
                      required:
                        description: |-
                          A node label key. The members of each segment run in one domain of this label, or the gang waits.
                          Segments may share a domain.
                        maxLength: 317
                        type: string
                        x-kubernetes-validations:
                        - message: must be a label key, such as topology.kubernetes.io/zone
                          rule: '!format.qualifiedName().validate(self).hasValue()'
                      size:
                        description: How many consecutive ranks make a segment. The
                          last segment may be shorter.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - required
                    - size
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
