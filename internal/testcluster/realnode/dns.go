//go:build linux

package realnode

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const clusterDomain = "cluster.local"

// serveDNS answers for the pods of headless Services, as a cluster's DNS would, until conn is closed.
func serveDNS(conn net.PacketConn, reader client.Reader) {
	packet := make([]byte, 1500)
	for {
		size, sender, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(packet[:size]) != nil || len(message.Questions) != 1 {
			continue
		}
		reply, err := answer(message, reader)
		if err == nil {
			_, err = conn.WriteTo(reply, sender)
		}
		if err != nil {
			klog.Background().Error(err, "Cannot answer a DNS query", "name", message.Questions[0].Name)
		}
	}
}

func answer(query dnsmessage.Message, reader client.Reader) ([]byte, error) {
	question := query.Questions[0]
	address, err := lookUpPod(question.Name.String(), reader)
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
	switch {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	}
	return reply.Pack()
}

// lookUpPod resolves HOSTNAME.SERVICE.NAMESPACE.svc.cluster.local. Any other name has the zero address.
func lookUpPod(name string, reader client.Reader) (netip.Addr, error) {
	name, inCluster := strings.CutSuffix(name, ".svc."+clusterDomain+".")
	parts := strings.Split(name, ".")
	if !inCluster || len(parts) != 3 {
		return netip.Addr{}, nil
	}
	var slices discoveryv1.EndpointSliceList
	ofService := client.MatchingLabels{discoveryv1.LabelServiceName: parts[1]}
	if err := reader.List(context.Background(), &slices, client.InNamespace(parts[2]), ofService); err != nil {
		return netip.Addr{}, err
	}
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Hostname, "") == parts[0] && ptr.Deref(endpoint.Conditions.Ready, true) {
				return netip.ParseAddr(endpoint.Addresses[0])
			}
		}
	}
	return netip.Addr{}, nil
}
