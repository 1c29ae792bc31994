//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	// GPUsVariable lists the GPUs that a container was given, separated by commas.
	GPUsVariable = "GPUS"

	pluginEndpoint = "gpus.sock"
	pluginSocket   = pluginapi.DevicePluginPath + pluginEndpoint
)

// devicePlugin offers the kubelet GPUs that do not exist.
type devicePlugin struct {
	pluginapi.UnimplementedDevicePluginServer
	count int

	mu        sync.Mutex
	unhealthy int
	// changed is closed and replaced when unhealthy is set.
	changed chan struct{}
}

func newDevicePlugin(count int) *devicePlugin {
	return &devicePlugin{count: count, changed: make(chan struct{})}
}

// run registers with each kubelet that starts. A kubelet asks for that by removing the plugin's socket.
func (p *devicePlugin) run() {
	stop := func() {}
	registered := false
	for range time.Tick(200 * time.Millisecond) {
		if registered && exists(pluginSocket) {
			continue
		}
		stop()
		if !exists(pluginapi.KubeletSocket) {
			continue
		}
		server := grpc.NewServer()
		stop = server.Stop
		err := p.register(server)
		if err != nil {
			log.Println("Cannot register the device plugin yet:", err)
		}
		registered = err == nil
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (p *devicePlugin) register(server *grpc.Server) error {
	listener, err := net.Listen("unix", pluginSocket)
	if err != nil {
		return err
	}
	pluginapi.RegisterDevicePluginServer(server, p)
	go func() { _ = server.Serve(listener) }() // It ends when run stops the server.

	kubelet, err := grpc.NewClient("unix://"+pluginapi.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer func() { _ = kubelet.Close() }()
	request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: pluginEndpoint, ResourceName: "nvidia.com/gpu"}
	_, err = pluginapi.NewRegistrationClient(kubelet).Register(context.Background(), request)
	return err
}

func (p *devicePlugin) setUnhealthy(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unhealthy = count
	close(p.changed)
	p.changed = make(chan struct{})
}

// list returns the GPUs, and a channel that is closed once that is out of date.
func (p *devicePlugin) list() ([]*pluginapi.Device, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	devices := make([]*pluginapi.Device, p.count)
	for i := range devices {
		devices[i] = &pluginapi.Device{ID: fmt.Sprint("gpu-", i), Health: pluginapi.Healthy}
		if i < p.unhealthy {
			devices[i].Health = pluginapi.Unhealthy
		}
	}
	return devices, p.changed
}

func (*devicePlugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (p *devicePlugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	for {
		devices, changed := p.list()
		if err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: devices}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (*devicePlugin) Allocate(_ context.Context, request *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	response := &pluginapi.AllocateResponse{}
	for _, container := range request.ContainerRequests {
		env := map[string]string{GPUsVariable: strings.Join(container.DevicesIds, ",")}
		response.ContainerResponses = append(response.ContainerResponses, &pluginapi.ContainerAllocateResponse{Envs: env})
	}
	return response, nil
}
