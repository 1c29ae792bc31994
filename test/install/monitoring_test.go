package install_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const allMonitoring = "monitoring: {serviceMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}"

type serviceMonitor struct {
	Spec struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port, Scheme, BearerTokenFile string }
	}
}

type families = map[string]*dto.MetricFamily

func (c *cluster) monitoringNamesOnlyWhatIsExported(t *testing.T, leaders map[string]*replica) {
	// Some series exist only while a gang waits and room is held.
	s := c.site(t)
	s.create(t, testcluster.PodGroup(s.name, "small", 1))
	s.join("small", "small-0")
	s.awaitRunning("small", 1)
	large := testcluster.PodGroup(s.name, "large", 2)
	large.Spec.ReserveAfterSeconds = new(int32(0))
	s.create(t, large)
	s.join("large", "large-0")
	s.join("large", "large-1")
	s.awaitWaiting("large-0", v1alpha1.ReasonReserving)

	c.kubectl(t, "create", "clusterrolebinding", "prometheus", "--clusterrole=system:monitoring", "--serviceaccount="+s.name+":default")
	token := c.token(t, s.name, "default")
	objects := render(t, allMonitoring)
	exported := map[string]families{}
	for job, leader := range leaders {
		exported[job] = c.scrape(t, objects, job, leader, token)
	}
	for _, query := range slices.Concat(alertQueries(t, objects), dashboardQueries(t, objects)) {
		if err := checkQuery(query, exported); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
	manual := string(readFile(t, testcluster.Path("docs", "monitoring.md")))
	for _, metrics := range exported {
		for name := range metrics {
			if strings.HasPrefix(name, "lockstep_") && !strings.Contains(manual, name) {
				t.Errorf("docs/monitoring.md does not list %s", name)
			}
		}
	}
	if _, err := leaders[scheduler].fetch(t, "https", "metrics", "/metrics", ""); err == nil {
		t.Error("the scheduler serves its metrics without a token")
	}
}

// scrape follows the job's ServiceMonitor through its Service to the replica.
func (c *cluster) scrape(t *testing.T, objects manifest, job string, r *replica, token string) families {
	t.Helper()
	monitor := find[serviceMonitor](t, objects, "ServiceMonitor/"+job)
	services, err := c.Kube.CoreV1().Services(home).List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Spec.Selector)})
	must(t, err)
	endpoint := monitor.Spec.Endpoints[0]
	// Prometheus names a job after its Service.
	if len(services.Items) != 1 || services.Items[0].Name != job || services.Items[0].Spec.Ports[0].Name != endpoint.Port {
		t.Fatalf("ServiceMonitor %s selects port %s of %v", job, endpoint.Port, services.Items)
	}
	if endpoint.BearerTokenFile == "" {
		token = ""
	}
	var text []byte
	c.eventually(t, func() error {
		text, err = r.fetch(t, cmp.Or(endpoint.Scheme, "http"), services.Items[0].Spec.Ports[0].TargetPort.String(), "/metrics", token)
		return err
	})
	parser := expfmt.NewTextParser(model.UTF8Validation)
	metrics, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	must(t, err)
	metrics["up"] = &dto.MetricFamily{} // Prometheus adds it.
	return metrics
}

func alertQueries(t *testing.T, objects manifest) (queries []string) {
	t.Helper()
	type rules struct {
		Spec struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
	}
	for _, group := range find[rules](t, objects, "PrometheusRule/lockstep").Spec.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	if len(queries) == 0 {
		t.Error("there are no alerts")
	}
	return queries
}

func dashboardQueries(t *testing.T, objects manifest) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(find[corev1.ConfigMap](t, objects, "ConfigMap/lockstep-dashboard").Data["lockstep.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Error("the dashboard has no queries")
	}
	return queries
}

// Every selector in the chart starts with its job, which spares this test a PromQL parser.
var (
	selector   = regexp.MustCompile(`(\w+)\{job=~?"([^"]+)"([^}]*)\}`)
	matcher    = regexp.MustCompile(`(\w+)(=|=~|!=|!~)"([^"]*)"`)
	grouping   = regexp.MustCompile(`by \((\w+)\)`)
	bareMetric = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b($|[^(])`)
)

func checkQuery(query string, exported map[string]families) error {
	selectors := selector.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 || bareMetric.MatchString(selector.ReplaceAllString(query, "")) {
		return errors.New("a metric is selected without its job")
	}
	var faults []error
	for _, parts := range selectors {
		name, jobs, matchers := parts[1], parts[2], parts[3]
		for job := range strings.SplitSeq(jobs, "|") {
			family, found := exported[job][strings.TrimSuffix(name, "_bucket")]
			if !found {
				return fmt.Errorf("%s does not export %s", job, name)
			}
			for _, by := range grouping.FindAllStringSubmatch(query, -1) {
				if by[1] != "job" && by[1] != "le" {
					faults = append(faults, checkLabel(family, by[1], ".+"))
				}
			}
			for _, m := range matcher.FindAllStringSubmatch(matchers, -1) {
				if strings.HasPrefix(m[2], "!") {
					m[3] = ".+"
				}
				faults = append(faults, checkLabel(family, m[1], m[3]))
			}
		}
	}
	return errors.Join(faults...)
}

func checkLabel(family *dto.MetricFamily, name, pattern string) error {
	value := regexp.MustCompile("^(" + pattern + ")$")
	for _, series := range family.GetMetric() {
		for _, label := range series.GetLabel() {
			if label.GetName() == name && value.MatchString(label.GetValue()) {
				return nil
			}
		}
	}
	return fmt.Errorf("%s has no series with %s=~%q", family.GetName(), name, pattern)
}
