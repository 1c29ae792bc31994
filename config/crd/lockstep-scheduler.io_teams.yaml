---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: teams.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: Team
    listKind: TeamList
    plural: teams
    singular: team
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.summary.devices
      name: Devices
      type: string
    - jsonPath: .status.summary.guaranteed
      name: Guaranteed
      type: string
    - jsonPath: .status.summary.max
      name: Max
      type: string
    - jsonPath: .status.summary.inUse
      name: In use
      type: string
    - jsonPath: .status.summary.over
      name: Over
      type: string
    - jsonPath: .status.summary.waiting
      name: Waiting
      type: string
    - jsonPath: .status.summary.problems
      name: Problems
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reclaimAfterSeconds
      name: Reclaim after
      priority: 1
      type: integer
    - jsonPath: .spec.defaultRunSeconds
      name: Default run
      priority: 1
      type: integer
    - jsonPath: .spec.maxRunSeconds
      name: Max run
      priority: 1
      type: integer
    - jsonPath: .spec.namespaces
      name: Namespaces
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Team gives some namespaces a guarantee of devices, a ceiling,
          limits on how long they run, or all of those. Others may use what it leaves
          idle, until it wants that back.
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
            description: Who belongs to the team, and what it owns.
            properties:
              defaultRunSeconds:
                description: |-
                  The limit of a pod with devices that gives no activeDeadlineSeconds, and of the others in its gang that give none.
                  It counts from the start, spares services, and applies to the runs that start after it is set.
                format: int32
                minimum: 1
                type: integer
              devices:
                description: |-
                  The devices that the team owns or is limited in. A node counts for the first entry of each resource that matches it.
                  A resource that no entry names is ignored.
                items:
                  description: TeamDevices is a team's guarantee and ceiling for one
                    resource on some nodes.
                  properties:
                    guaranteed:
                      description: How many of the devices the team can always get.
                      format: int32
                      maximum: 10000000
                      minimum: 0
                      type: integer
                    max:
                      description: How many it may use at most. Without this, it may
                        use all that are idle.
                      format: int32
                      maximum: 10000000
                      minimum: 0
                      type: integer
                    nodeSelector:
                      additionalProperties:
                        description: LabelValue is the value of a label. It is a string
                          that the CRD has rules for.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: The labels of the nodes that the entry is about.
                        Without any, it is about all nodes.
                      maxProperties: 16
                      type: object
                      x-kubernetes-validations:
                      - message: each key must be a label key
                        rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                    resource:
                      description: An extended resource, such as nvidia.com/gpu, or
                        a DeviceClass, as CLASS or as deviceclass.resource.kubernetes.io/CLASS.
                      maxLength: 317
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(/[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a device: an extended resource or a DeviceClass'
                        rule: self.startsWith('deviceclass.resource.kubernetes.io/')
                          || !(self in ['cpu', 'memory', 'pods', 'storage', 'ephemeral-storage']
                          || self.startsWith('hugepages-') || self.startsWith('attachable-volumes-')
                          || self.startsWith('requests.') || self.startsWith('limits.')
                          || self.contains('kubernetes.io/'))
                  required:
                  - resource
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .max
                    message: max must not be below guaranteed
                    rule: '!has(self.max) || !has(self.guaranteed) || self.max >=
                      self.guaranteed'
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: no entry repeats the resource and the nodeSelector of another
                  messageExpression: '''an entry for '' + self[self.transformList(j,
                    b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource
                    == ''deviceclass.resource.kubernetes.io/'' + b.resource || b.resource
                    == ''deviceclass.resource.kubernetes.io/'' + a.resource) && (has(a.nodeSelector)
                    && has(b.nodeSelector) ? a.nodeSelector == b.nodeSelector : size(a.?nodeSelector.orValue({}))
                    + size(b.?nodeSelector.orValue({})) == 0)), j)[0]].resource +
                    '' repeats the resource and the nodeSelector of an earlier one'''
                  rule: '!self.exists(j, b, self.exists(i, a, i < j && (a.resource
                    == b.resource || a.resource == ''deviceclass.resource.kubernetes.io/''
                    + b.resource || b.resource == ''deviceclass.resource.kubernetes.io/''
                    + a.resource) && (has(a.nodeSelector) && has(b.nodeSelector) ?
                    a.nodeSelector == b.nodeSelector : size(a.?nodeSelector.orValue({}))
                    + size(b.?nodeSelector.orValue({})) == 0)))'
                - message: no entry follows one for the same resource that matches
                    all its nodes
                  messageExpression: '''an entry for '' + self[self.transformList(j,
                    b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource
                    == ''deviceclass.resource.kubernetes.io/'' + b.resource || b.resource
                    == ''deviceclass.resource.kubernetes.io/'' + a.resource) && size(a.?nodeSelector.orValue({}))
                    < size(b.?nodeSelector.orValue({})) && (!has(a.nodeSelector) ||
                    a.nodeSelector.all(k, k in b.nodeSelector && b.nodeSelector[k]
                    == a.nodeSelector[k]))), j)[0]].resource + '' is unreachable,
                    since an earlier one matches all its nodes: put the narrower nodeSelector
                    first'''
                  rule: '!self.exists(j, b, self.exists(i, a, i < j && (a.resource
                    == b.resource || a.resource == ''deviceclass.resource.kubernetes.io/''
                    + b.resource || b.resource == ''deviceclass.resource.kubernetes.io/''
                    + a.resource) && size(a.?nodeSelector.orValue({})) < size(b.?nodeSelector.orValue({}))
                    && (!has(a.nodeSelector) || a.nodeSelector.all(k, k in b.nodeSelector
                    && b.nodeSelector[k] == a.nodeSelector[k]))))'
              maxRunSeconds:
                description: |-
                  The longest that any gang or plain pod runs, whatever limit it gives, and also if it gives none.
                  It counts from the start, spares services, and applies to the runs that start after it is set.
                format: int32
                minimum: 1
                type: integer
              namespaces:
                description: The namespaces whose pods belong to the team. If two
                  Teams list one, the older Team has it.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: set
              reclaimAfterSeconds:
                default: 300
                description: How long a gang within the guarantee waits before it
                  evicts work that is over its own. -1 means never.
                format: int32
                minimum: -1
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .defaultRunSeconds
              message: defaultRunSeconds must not be above maxRunSeconds
              rule: '!has(self.defaultRunSeconds) || !has(self.maxRunSeconds) || self.defaultRunSeconds
                <= self.maxRunSeconds'
          status:
            description: What the team uses and waits for. The scheduler writes it.
            properties:
              conditions:
                description: NamespaceConflict, NamespaceNotFound, ResourceNotFound
                  and Overcommitted. Each is true while the Team has that problem.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devices:
                description: The numbers for each entry of spec.devices, in the same
                  order.
                items:
                  description: TeamDevicesStatus counts the devices of one entry.
                  properties:
                    guaranteed:
                      description: The entry's guarantee.
                      format: int64
                      type: integer
                    inUse:
                      description: The devices that the team's pods have, whichever
                        scheduler bound them, and those that are held for a gang which
                        has started or evicted others.
                      format: int64
                      type: integer
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: The entry's nodeSelector.
                      type: object
                    over:
                      description: |-
                        The part of inUse that the guarantee does not cover, and that others can reclaim.
                        A gang is covered whole or not at all, so this can be more than inUse less guaranteed.
                      format: int64
                      type: integer
                    resource:
                      description: The entry's resource.
                      type: string
                    waiting:
                      description: The devices that the team's complete gangs, surplus
                        members and plain pods wait for.
                      format: int64
                      type: integer
                  required:
                  - resource
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              summary:
                description: The columns of kubectl get teams. Each has one value
                  for each entry, separated by commas.
                properties:
                  devices:
                    description: The resources, each with the values of its nodeSelector.
                    type: string
                  guaranteed:
                    description: The guarantees.
                    type: string
                  inUse:
                    description: The devices in use.
                    type: string
                  max:
                    description: The ceilings, with a dash where there is none.
                    type: string
                  over:
                    description: The devices that can be reclaimed.
                    type: string
                  problems:
                    description: The types of the conditions that are true.
                    type: string
                  waiting:
                    description: The devices that are waited for.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
