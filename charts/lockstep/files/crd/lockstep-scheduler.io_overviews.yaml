---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: overviews.lockstep-scheduler.io
spec:
  group: lockstep-scheduler.io
  names:
    kind: Overview
    listKind: OverviewList
    plural: overviews
    singular: overview
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.devices[0].resource
      name: Devices
      type: string
    - jsonPath: .status.devices[0].total
      name: Total
      type: integer
    - jsonPath: .status.devices[0].inUse
      name: In use
      type: integer
    - jsonPath: .status.devices[0].held
      name: Held
      type: integer
    - jsonPath: .status.devices[0].reserved
      name: Reserved
      type: integer
    - jsonPath: .status.devices[0].unschedulable
      name: Unschedulable
      type: integer
    - jsonPath: .status.devices[0].free
      name: Free
      type: integer
    - jsonPath: .status.line.gangs
      name: Waiting gangs
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Overview has the totals of the cluster, and names no tenant. There is one, named cluster.
          The scheduler writes it, and every authenticated user may read it.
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
          status:
            description: The totals.
            properties:
              devices:
                description: 'The totals for each kind of device that some node has:
                  GPUs first, and otherwise the most numerous. kubectl get shows the
                  first.'
                items:
                  description: |-
                    DeviceTotals counts the devices of one kind. Each is the first that applies of inUse, unschedulable, reserved, held and free,
                    so those add up to total. DRA devices that claims can share, or that several nodes reach, are not counted.
                  properties:
                    free:
                      description: All others.
                      format: int64
                      type: integer
                    freeNodes:
                      description: How many of those have all of them free.
                      format: int32
                      type: integer
                    held:
                      description: Those that are idle because they are held for a
                        gang or a plain pod.
                      format: int64
                      type: integer
                    inUse:
                      description: Those that pods have, whichever scheduler bound
                        them, until the pods have ended or gone.
                      format: int64
                      type: integer
                    lent:
                      description: The part of inUse that is held for one gang and
                        lent to another.
                      format: int64
                      type: integer
                    nodes:
                      description: How many nodes have such devices.
                      format: int32
                      type: integer
                    openings:
                      description: |-
                        What a job could get now, by when it ends. The longest limit comes first, and each further entry has more devices for an earlier end.
                        It is empty if no job could start. Only devices are counted: not CPUs, taints, quotas or a Team's max.
                      items:
                        description: Opening is room in which a job could start now.
                        properties:
                          devices:
                            description: How many devices.
                            format: int64
                            type: integer
                          nodes:
                            description: How many whole nodes are among them.
                            format: int32
                            type: integer
                          until:
                            description: |-
                              The time before which the job has to have ended, its grace period included. It is absent if any limit will do, or none.
                              Held room is lent only to pods whose grace period is at most five minutes. The nodes of a coming NodeReservation count
                              only until shortly before its start, although they also take pods without a limit until they drain.
                            format: date-time
                            type: string
                        required:
                        - devices
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    reserved:
                      description: Those that are idle on the nodes of a NodeReservation
                        which has started.
                      format: int64
                      type: integer
                    resource:
                      description: An extended resource, such as nvidia.com/gpu, or
                        the name of a DeviceClass.
                      type: string
                    total:
                      description: All that the nodes have.
                      format: int64
                      type: integer
                    unschedulable:
                      description: Those that are idle on nodes which are cordoned
                        or not ready, or that their device plugin calls unhealthy.
                      format: int64
                      type: integer
                    waiting:
                      description: Those that the line waits for, and the surplus
                        members of gangs that run. It leaves out whoever can never
                        fit, or waits at a Team's max.
                      format: int64
                      type: integer
                  required:
                  - resource
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              lease:
                description: The Lease of the scheduler that writes this. The totals
                  are current while that is renewed. It is absent without leader election.
                properties:
                  name:
                    description: The Lease's name.
                    type: string
                  namespace:
                    description: The Lease's namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              line:
                description: Who waits for room.
                properties:
                  front:
                    description: |-
                      The UIDs of the first of them, in their order, whichever nodes they wait for. A gang has that of its GangGroup, or else of its PodGroup.
                      Those that can never fit, or wait at a Team's max, come last.
                    items:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  gangs:
                    description: The gangs that have their members and no room.
                    format: int32
                    type: integer
                  plainPods:
                    description: The plain pods that have found no node.
                    format: int32
                    type: integer
                type: object
              reservations:
                description: The NodeReservations that have not ended, the earliest
                  first.
                items:
                  description: ComingReservation is what everybody may know about
                    a NodeReservation.
                  properties:
                    end:
                      description: When they are open to all again, if it says so.
                      format: date-time
                      type: string
                    name:
                      description: Its name, if it is for maintenance. One that is
                        for some namespaces could give a tenant away, and has none.
                      type: string
                    nodes:
                      description: How many nodes it selects.
                      format: int32
                      type: integer
                    start:
                      description: When its nodes have to be clear.
                      format: date-time
                      type: string
                  required:
                  - start
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              topologyLevels:
                description: The scheduler's topologyLevels, outermost first. The
                  last is what kubectl lockstep calls a rack.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: the only Overview is named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources: {}
