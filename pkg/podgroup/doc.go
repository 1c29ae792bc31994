// Package podgroup is the controller. It writes the status of PodGroups and GangGroups, apart from
// status.scheduler, and enforces memberLossPolicy. It also runs package grouper, which makes groups from workloads.
//
// A gang is reconciled as a whole. The tracker sees every version of its members, the pacer says when
// it is due, and one observation of it then yields both the statuses and the decision about lost members.
package podgroup
