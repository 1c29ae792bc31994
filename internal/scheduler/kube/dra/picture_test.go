package dra

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// The search for victims asks about a node several times. If the answers differed, it would give the node up and evict on another.
func TestPodThatEndsDuringAPlanKeepsItsDevicesUntilTheNext(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "victim", UID: "uid"}}
	claim := storedAllocation(&resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace},
		Status:     resourcev1.ResourceClaimStatus{ReservedFor: []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}},
	})
	pods := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	newPlan := func() *Picture {
		picture := NewPicture(Sources{Pods: corelisters.NewPodLister(pods)})
		picture.Leaves = func(types.UID) bool { return false }
		return picture
	}

	if err := pods.Add(pod); err != nil {
		t.Fatal(err)
	}
	picture := newPlan()
	if picture.freed(claim) {
		t.Fatal("the devices of a running pod are free")
	}
	if err := pods.Delete(pod); err != nil {
		t.Fatal(err)
	}
	if picture.freed(claim) {
		t.Error("the devices came free in the middle of a plan")
	}
	if !newPlan().freed(claim) {
		t.Error("the next plan does not see the devices free")
	}
}
