// Package dra lets the planner treat the devices of Dynamic Resource Allocation like any other room, in two ways.
//
// It counts them. The scheduler's copy of a node has the devices of each class as an extended resource ([Supply]), and its
// copy of a pod requests those that its claims ask for ([Users]). Holds, packing, topology and messages then work as they do
// for a device plugin. A count never refuses a pod that fits, but it knows nothing of selectors, partitions or shares.
//
// And it names them. A [Picture] tells the DynamicResources plugin which devices are in use once a plan's victims have left,
// its members have come and other gangs' holds are filled. That plugin has the last word.
package dra
