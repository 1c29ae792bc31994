package plugin

import (
	"testing"
)

func TestDevicesAreCounted(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	t.Run("OfDRA", func(t *testing.T) { testDRA(t, s) })
	s.AddNode(8)
	t.Run("OfAGangThatShrinksAndGrows", func(t *testing.T) { testGrowth(t, s) })
	t.Run("OfASweep", func(t *testing.T) { testSweep(t, s) })
}

func testDRA(t *testing.T, s *site) {
	s.Create(s.NewDeviceClass())
	for _, node := range s.AddNodes(2, 0) {
		s.AddDevices(node, 2)
	}
	withDevice := s.WithDevice()
	s.AwaitBound(s.AddGang("moe", 2, 0, withDevice)...)
	s.AwaitBound(s.AddPod(0, withDevice))
	s.AddGang("next", 2, 0, withDevice)

	admin := s.admin(t)
	admin.sees("status", s.Namespace+` 4 3 0 0 0 1 0/2 2\n`)
	admin.sees("queue -n "+s.Namespace, `podgroup/moe Running - 2 t\d+ .*podgroup/next Waiting 1 2 t\d+ `)
	admin.sees("queue -n "+s.Namespace, `pod/\S+ Running - 1 t\d+ `)
	admin.sees("nodes -o json", `"name": "", "total": 4, "inUse": 3, "held": 0, "reserved": 0, "unschedulable": 0, "free": 1,`)
}
