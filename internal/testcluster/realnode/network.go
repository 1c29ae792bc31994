//go:build linux

package realnode

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// The control plane routes between the nodes. Each has a link of its own to it, and a range for its pods.
// Nothing translates addresses, and nothing leads out of the sandbox.

// controlPlaneIP is where nodes and pods reach all that the test program serves.
const controlPlaneIP = testcluster.ServiceIP

// subnet numbers a node, from 1. No number is used twice.
type subnet byte

func (s subnet) gateway() net.IP { return net.IPv4(10, 200, byte(s), 1) }
func (s subnet) nodeIP() net.IP  { return net.IPv4(10, 200, byte(s), 2) }
func (s subnet) pods() *net.IPNet {
	return &net.IPNet{IP: net.IPv4(10, 244, byte(s), 0), Mask: net.CIDRMask(24, 32)}
}

// layOutNetwork prepares the network namespace of the cluster's sandbox.
func layOutNetwork() error {
	if err := bringUp(&netlink.Handle{}, "lo", netlink.NewIPNet(net.ParseIP(controlPlaneIP))); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600)
}

// connect links the network namespace of a node's process to the cluster's. The link goes with that namespace.
func (s subnet) connect(pid int) error {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return fmt.Errorf("open the node's network namespace: %w", err)
	}
	defer func() { _ = namespace.Close() }()
	node, err := netlink.NewHandleAt(namespace, syscall.NETLINK_ROUTE)
	if err != nil {
		return fmt.Errorf("enter the node's network namespace: %w", err)
	}
	defer node.Close()

	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name = fmt.Sprint("node", s)
	veth.PeerName = "eth0"
	veth.PeerNamespace = netlink.NsFd(namespace)
	if err := netlink.LinkAdd(veth); err != nil {
		return fmt.Errorf("add link %s: %w", veth.Name, err)
	}
	mask := net.CIDRMask(24, 32)
	return errors.Join(
		bringUp(&netlink.Handle{}, veth.Name, &net.IPNet{IP: s.gateway(), Mask: mask}),
		bringUp(node, "lo"),
		bringUp(node, veth.PeerName, &net.IPNet{IP: s.nodeIP(), Mask: mask}),
		node.RouteAdd(&netlink.Route{Gw: s.gateway()}),
		netlink.RouteAdd(&netlink.Route{Dst: s.pods(), Gw: s.nodeIP()}),
	)
}

func bringUp(handle *netlink.Handle, name string, addresses ...*net.IPNet) error {
	link, err := handle.LinkByName(name)
	if err != nil {
		return fmt.Errorf("find link %s: %w", name, err)
	}
	for _, address := range addresses {
		if err := handle.AddrAdd(link, &netlink.Addr{IPNet: address}); err != nil {
			return fmt.Errorf("give link %s the address %s: %w", name, address, err)
		}
	}
	if err := handle.LinkSetUp(link); err != nil {
		return fmt.Errorf("bring link %s up: %w", name, err)
	}
	return nil
}
