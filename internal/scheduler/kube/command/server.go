package command

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
)

const (
	// gateMetric is the only place where an API server shows its feature gates.
	gateMetric = "kubernetes_feature_enabled"
	// deviceTolerationMetric is there if that admission plugin is on, since it sees every request that creates something.
	deviceTolerationMetric = `apiserver_admission_controller_admission_duration_seconds_count{name="ExtendedResourceToleration"`
	// metricsTimeout bounds the wait for those metrics.
	metricsTimeout = 30 * time.Second
	// upgradeInterval is how often the server's version is read again.
	upgradeInterval = time.Minute
)

// apiServer is what the scheduler has to know about its API server.
type apiServer struct {
	// version is the release that it behaves as, without a patch level.
	version *version.Version
	// gates is nil if they could not be read.
	gates            gateValues
	servesTaintRules bool
	// toleratesDevices is set if the admission plugin ExtendedResourceToleration is on.
	toleratesDevices bool
}

// inspect asks the server. It logs what it cannot be sure of.
func inspect(ctx context.Context, client rest.Interface) (server apiServer, err error) {
	var served metav1.APIResourceList
	err = client.Get().AbsPath("/apis", resourcev1.SchemeGroupVersion.String()).Do(ctx).Into(&served)
	if apierrors.IsNotFound(err) {
		return server, fmt.Errorf("the API server does not serve %s: Lockstep needs Kubernetes 1.34 or later", resourcev1.SchemeGroupVersion)
	} else if err != nil {
		return server, fmt.Errorf("discover %s: %w", resourcev1.SchemeGroupVersion, err)
	}
	server.servesTaintRules = slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "devicetaintrules" })
	if server.version, err = readVersion(ctx, client); err != nil {
		return server, fmt.Errorf("read the API server's version: %w", err)
	}
	logger := klog.FromContext(ctx)
	if server.version.GreaterThan(newestKnown) {
		logger.Error(nil, "The API server is newer than any that this Lockstep knows, so it may overlook fields that matter to scheduling; upgrade Lockstep",
			"server", server.version.String(), "newestKnown", newestKnown.String())
	}
	if err := server.readMetrics(ctx, client); err != nil {
		logger.Error(err, "Cannot read the API server's feature gates and admission plugins from its /metrics, and goes by its version", "server", server.version.String())
	}
	return server, nil
}

func readVersion(ctx context.Context, client rest.Interface) (*version.Version, error) {
	raw, err := client.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var info apiversion.Info
	if err := json.Unmarshal(raw, &info); err != nil {
		return nil, err
	}
	// Some providers put a plus after the minor version, which is ignored.
	if info.EmulationMinor != "" {
		return version.ParseMajorMinor(info.EmulationMajor + "." + info.EmulationMinor)
	}
	return version.ParseMajorMinor(info.Major + "." + info.Minor)
}

// readMetrics keeps only the lines that it needs. The others can be tens of megabytes.
func (s *apiServer) readMetrics(ctx context.Context, client rest.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	body, err := client.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return err
	}
	var gateLines bytes.Buffer
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		switch {
		case bytes.HasPrefix(lines.Bytes(), []byte(gateMetric+"{")):
			gateLines.WriteString(lines.Text() + "\n")
		case bytes.HasPrefix(lines.Bytes(), []byte(deviceTolerationMetric)):
			s.toleratesDevices = true
		}
	}
	if err := errors.Join(lines.Err(), body.Close()); err != nil {
		return err
	}
	s.gates, err = parseGates(&gateLines)
	return err
}

func parseGates(metrics io.Reader) (gateValues, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(metrics)
	if err != nil {
		return nil, err
	}
	gates := gateValues{}
	for _, metric := range families[gateMetric].GetMetric() {
		for _, label := range metric.GetLabel() {
			if label.GetName() == "name" {
				gates[featuregate.Feature(label.GetValue())] = metric.GetUntyped().GetValue() == 1
			}
		}
	}
	if len(gates) == 0 {
		return nil, fmt.Errorf("it has no metric %s", gateMetric)
	}
	return gates, nil
}

// awaitUpgrade returns true once the server is of a later release than from, and false if ctx ends first.
// Gates cannot change in a running scheduler, and an API server is upgraded without a break for its clients.
func awaitUpgrade(ctx context.Context, client rest.Interface, from *version.Version, interval time.Duration) bool {
	return wait.PollUntilContextCancel(ctx, interval, false, func(ctx context.Context) (bool, error) {
		now, err := readVersion(ctx, client)
		return err == nil && now.GreaterThan(from), nil
	}) == nil
}
