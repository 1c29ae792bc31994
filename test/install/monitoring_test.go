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

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const allMonitoring = "monitoring: {serviceMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}"

type serviceMonitor struct {
	Spec struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port, Scheme, BearerTokenFile string }
	}
}

type families = map[string]*dto.MetricFamily

func (e *env) monitoringNamesOnlyWhatIsExported(leaders map[string]*fixture.Replica) {
	// Some series exist only while a gang waits, room is held, some of that is lent, and there is a Team.
	team := e.AddTeam(0, func(team *lockstep.Team) { team.Spec.Devices[0].Max = new(int32(100)) })
	defer e.Delete(team)
	e.AddNode(3)
	endsIn := func(seconds int32) func(*v1alpha1.PodGroup) {
		return func(group *v1alpha1.PodGroup) { group.Spec.ExpectedRunSeconds = &seconds }
	}
	e.AddPodGroup("small", 1, endsIn(7200))
	e.AddMembers("small", 1, 1)
	e.awaitGroupRunning("small", 1)
	e.AddPodGroup("large", 3, func(group *v1alpha1.PodGroup) { group.Spec.ReserveAfterSeconds = new(int32(0)) })
	e.AddMembers("large", 3, 1)
	e.AwaitReason("large", v1alpha1.ReasonReserving, "")
	e.AddPodGroup("short", 1, endsIn(3600))
	e.AddMembers("short", 1, 1)
	e.awaitGroupRunning("short", 1)
	e.Await(team, "a status", func() bool { return team.Status.Summary.InUse == "2" })

	e.Kubectl("create", "clusterrolebinding", "prometheus", "--clusterrole=system:monitoring", "--serviceaccount="+e.Namespace+":default")
	token := e.Token(e.Namespace, "default")
	objects := render(e.T, allMonitoring)
	exported := map[string]families{}
	for job, leader := range leaders {
		exported[job] = e.scrape(objects, job, leader, token)
	}
	for _, query := range slices.Concat(alertQueries(e.T, objects), dashboardQueries(e.T, objects)) {
		if err := checkQuery(query, exported); err != nil {
			e.Errorf("%s: %v", query, err)
		}
	}
	manual := string(readFile(e.T, testcluster.Path("docs", "monitoring.md")))
	for _, metrics := range exported {
		for name := range metrics {
			if strings.HasPrefix(name, "lockstep_") && !strings.Contains(manual, name) {
				e.Errorf("docs/monitoring.md does not list %s", name)
			}
		}
	}
	if _, err := leaders[scheduler].Fetch(e.T, "https", "metrics", "/metrics", ""); err == nil {
		e.Error("the scheduler serves its metrics without a token")
	}
}

// scrape follows the job's ServiceMonitor through its Service to the replica.
func (e *env) scrape(objects manifest, job string, r *fixture.Replica, token string) families {
	e.Helper()
	monitor := find[serviceMonitor](e.T, objects, "ServiceMonitor/"+job)
	services, err := e.Cluster.Kube.CoreV1().Services(home).List(e.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Spec.Selector)})
	e.Must(err)
	endpoint := monitor.Spec.Endpoints[0]
	// Prometheus names a job after its Service.
	if len(services.Items) != 1 || services.Items[0].Name != job || services.Items[0].Spec.Ports[0].Name != endpoint.Port {
		e.Fatalf("ServiceMonitor %s selects port %s of %v", job, endpoint.Port, services.Items)
	}
	if endpoint.BearerTokenFile == "" {
		token = ""
	}
	var text []byte
	e.Eventually(func() error {
		text, err = r.Fetch(e.T, cmp.Or(endpoint.Scheme, "http"), services.Items[0].Spec.Ports[0].TargetPort.String(), "/metrics", token)
		return err
	})
	parser := expfmt.NewTextParser(model.UTF8Validation)
	metrics, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	e.Must(err)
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
	fixture.Must(t, json.Unmarshal([]byte(find[corev1.ConfigMap](t, objects, "ConfigMap/lockstep-dashboard").Data["lockstep.json"]), &dashboard))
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
	grouping   = regexp.MustCompile(`by \(([\w, ]+)\)`)
	bareMetric = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b($|[^(])`)
)

func checkQuery(query string, exported map[string]families) error {
	selectors := selector.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 || bareMetric.MatchString(selector.ReplaceAllString(query, "")) {
		return errors.New("a metric is selected without its job")
	}
	var faults []error
	for _, parts := range selectors {
		name := parts[1]
		jobs := parts[2]
		matchers := parts[3]
		for job := range strings.SplitSeq(jobs, "|") {
			family, found := exported[job][strings.TrimSuffix(name, "_bucket")]
			if !found {
				return fmt.Errorf("%s does not export %s", job, name)
			}
			for _, by := range grouping.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(by[1], ", ") {
					if label != "job" && label != "le" {
						faults = append(faults, checkLabel(family, label, ".+"))
					}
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
