package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

const (
	schedulerBinary  = "lockstep-scheduler"
	controllerBinary = "lockstep-controller"
)

// Component is a running scheduler or controller.
type Component struct {
	*Process

	cluster              *Cluster
	readyURL, metricsURL string
}

// SchedulerOptions vary a scheduler. The zero value runs Lockstep with config/scheduler.yaml, without leader election.
type SchedulerOptions struct {
	// Stock runs Kubernetes' own kube-scheduler with its default plugins, under the same scheduler name.
	Stock       bool
	LeaderElect bool
	// Program names another build of Lockstep's scheduler in bin.
	Program string
	// Kubeconfig is the path of the credentials to use in place of the administrator's.
	Kubeconfig string
	// Configure edits the configuration.
	Configure func(*schedulerv1.KubeSchedulerConfiguration)
	// Flags follow the default flags.
	Flags []string
}

// StartScheduler starts a scheduler and does not wait for it; see Ready.
func (c *Cluster) StartScheduler(options SchedulerOptions) (*Component, error) {
	configFile, err := c.WriteSchedulerConfig(options)
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	program := cmp.Or(options.Program, schedulerBinary)
	if options.Stock {
		program = "kube-scheduler"
	}
	process, err := c.Run(Binary(program), slices.Concat(c.credentials.servingFlags(ports[0]), []string{
		"--config=" + configFile,
		"--authorization-always-allow-paths=/healthz,/livez,/readyz,/metrics",
	}, options.Flags)...)
	if err != nil {
		return nil, err
	}
	url := "https://" + net.JoinHostPort(loopback, ports[0])
	return &Component{Process: process, cluster: c, readyURL: url + "/readyz", metricsURL: url + "/metrics"}, nil
}

// WriteSchedulerConfig returns the path of a copy of config/scheduler.yaml with the options applied.
func (c *Cluster) WriteSchedulerConfig(options SchedulerOptions) (string, error) {
	content, err := os.ReadFile(Path("config", "scheduler.yaml"))
	if err != nil {
		return "", err
	}
	var config schedulerv1.KubeSchedulerConfiguration
	if err := yaml.UnmarshalStrict(content, &config); err != nil {
		return "", fmt.Errorf("decode config/scheduler.yaml: %w", err)
	}
	config.ClientConnection.Kubeconfig = cmp.Or(options.Kubeconfig, c.Kubeconfig)
	config.LeaderElection.LeaderElect = &options.LeaderElect
	if options.Stock {
		config.Profiles = []schedulerv1.KubeSchedulerProfile{{SchedulerName: new(SchedulerName)}}
	}
	if options.Configure != nil {
		options.Configure(&config)
	}
	if content, err = yaml.Marshal(config); err != nil {
		return "", fmt.Errorf("encode the scheduler's configuration: %w", err)
	}
	return c.WriteFile("scheduler-*.yaml", content)
}

// StartController starts Lockstep's controller and does not wait for it; see Ready.
// The flags override the defaults, which are the administrator's credentials and no leader election.
func (c *Cluster) StartController(flags ...string) (*Component, error) {
	ports, err := FreePorts(2)
	if err != nil {
		return nil, err
	}
	probes := net.JoinHostPort(loopback, ports[0])
	metrics := net.JoinHostPort(loopback, ports[1])
	process, err := c.Run(Binary(controllerBinary), append([]string{
		"--kubeconfig=" + c.Kubeconfig,
		"--leader-elect=false",
		"--health-probe-bind-address=" + probes,
		"--metrics-bind-address=" + metrics,
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	return &Component{Process: process, cluster: c, readyURL: "http://" + probes + "/readyz", metricsURL: "http://" + metrics + "/metrics"}, nil
}

// Ready waits until the readiness probe passes. It fails at once if the process exits.
func (c *Component) Ready(ctx context.Context) error {
	return c.cluster.awaitReady(ctx, c.Process, c.readyURL)
}

// Metrics scrapes the component and returns its metric families by name.
func (c *Component) Metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	text, err := c.cluster.fetch(ctx, c.metricsURL)
	if err != nil {
		return nil, fmt.Errorf("scrape %s: %w", c, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}
