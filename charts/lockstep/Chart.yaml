apiVersion: v2
name: lockstep
description: A gang scheduler for Kubernetes. It starts the pods of a job together or not at all.
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [scheduler, gang-scheduling, coscheduling, batch]
