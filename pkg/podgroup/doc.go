// Package podgroup is the controller: the one writer of the status of PodGroups and GangGroups, and the
// enforcer of memberLossPolicy.
//
// A gang is reconciled as a whole. The witness follows its members event by event, the pacer says when
// its turn has come, and a view of it then yields both the statuses and the verdict on lost members.
package podgroup
