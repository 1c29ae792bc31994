package domain_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
)

type nodeInfo struct {
	fwk.NodeInfo
	node *corev1.Node
}

func (n nodeInfo) Node() *corev1.Node { return n.node }

func labelled(labels map[string]string) fwk.NodeInfo {
	node := &corev1.Node{}
	node.Labels = labels
	return nodeInfo{node: node}
}

func names(m *domain.Map) string {
	var all []string
	for _, id := range m.Of {
		all = append(all, m.Name(id))
	}
	return strings.Join(all, ",")
}

func TestADomainIsItsWholePathOnlyAtALevel(t *testing.T) {
	nodes := []fwk.NodeInfo{
		labelled(map[string]string{"block": "east", "rack": "r1"}), labelled(map[string]string{"block": "west", "rack": "r1"}),
		labelled(map[string]string{"rack": "r1"}), labelled(map[string]string{"block": "east"}),
	}
	for want, levels := range map[string][]string{"east/r1,west/r1,r1,": {"block", "rack"}, "r1,r1,r1,": {"block"}} {
		if got := names(domain.NewIndex(levels).Map("rack", nodes)); got != want {
			t.Errorf("with the levels %v, got %q, want %q", levels, got, want)
		}
	}
}

func TestAMapFollowsItsNodesAndForgetsOldDomains(t *testing.T) {
	atlas := domain.NewIndex(nil)
	for i := range 100 {
		rack := fmt.Sprint("r", i)
		if m := atlas.Map("rack", []fwk.NodeInfo{labelled(map[string]string{"rack": rack})}); names(m) != rack || m.Len() > 4 {
			t.Fatalf("got %q among %d domains, want %s", names(m), m.Len(), rack)
		}
	}
}
