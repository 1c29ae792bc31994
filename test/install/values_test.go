package install_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"sigs.k8s.io/yaml"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// manifest holds the YAML of rendered objects, by Kind/name.
type manifest map[string]string

func render(t *testing.T, values string) manifest {
	t.Helper()
	out, err := fixture.Helm(t, "template", release, chart, "--values="+tempFile(t, values))
	fixture.Must(t, err)
	return parseManifest(t, out)
}

func parseManifest(t *testing.T, out []byte) manifest {
	t.Helper()
	objects := manifest{}
	for document := range bytes.SplitSeq(out, []byte("\n---\n")) {
		var object metav1.PartialObjectMetadata
		fixture.Must(t, yaml.Unmarshal(document, &object))
		objects[object.Kind+"/"+object.Name] = string(bytes.TrimSpace(document))
	}
	return objects
}

func find[T any](t *testing.T, objects manifest, key string) (object T) {
	t.Helper()
	if objects[key] == "" {
		t.Fatalf("the chart rendered no %s", key)
	}
	fixture.Must(t, yaml.Unmarshal([]byte(objects[key]), &object))
	return object
}

func renderedConfig(t *testing.T, values string) (config schedulerv1.KubeSchedulerConfiguration) {
	t.Helper()
	file := find[appsv1.Deployment](t, render(t, values), "Deployment/"+scheduler).Spec.Template.Annotations[configAnnotation]
	fixture.Must(t, yaml.UnmarshalStrict([]byte(file), &config))
	return config
}

func TestChartPassesLint(t *testing.T) {
	_, err := fixture.Helm(t, "lint", "--strict", chart, "--values="+tempFile(t, allMonitoring))
	fixture.Must(t, err)
}

func TestTemplateOutputSuitsGitOps(t *testing.T) {
	objects := render(t, allMonitoring)
	if diff := cmp.Diff(objects, render(t, allMonitoring)); diff != "" {
		t.Errorf("two renderings differ:\n%s", diff)
	}
	for key, document := range objects {
		if strings.Contains(document, "helm.sh/hook") {
			t.Errorf("%s is a hook", key)
		}
	}
}

// Helm warns of a symbolic link at every command, and Flux drops it.
func TestChartHasOnlyRegularFiles(t *testing.T) {
	fixture.Must(t, filepath.WalkDir(chart, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !entry.Type().IsRegular() {
			t.Errorf("%s is not a regular file", path)
		}
		return err
	}))
}

func TestDefaultConfigurationIsTheRepositorys(t *testing.T) {
	var want schedulerv1.KubeSchedulerConfiguration
	fixture.Must(t, yaml.UnmarshalStrict(readFile(t, testcluster.Path("config", "scheduler.yaml")), &want))
	want.LeaderElection.ResourceNamespace = home
	if diff := cmp.Diff(want, renderedConfig(t, "")); diff != "" {
		t.Error(diff)
	}
}

func TestValuesReachEveryProfile(t *testing.T) {
	got := renderedConfig(t, `
extraSchedulerNames: [other]
pluginArgs: {mode: NonStrict, repairSeconds: 0, reserveAfterSeconds: -1, maxHoldSeconds: 10000000, maxAgeingSeconds: 9, minRunSeconds: 5, packDevices: false,
  maxTurnDelaySeconds: 0, topologyLevels: [example.com/block, rack]}
scheduler: {clientConnection: {qps: 7}}
extenders: [{urlPrefix: "http://extender", filterVerb: filter}]
profile:
  percentageOfNodesToScore: 0
  plugins:
    multiPoint: {disabled: [{name: ImageLocality}]}
    score: {enabled: [{name: NodeResourcesFit, weight: 5}]}
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`)
	want := renderedConfig(t, "")
	want.ClientConnection.QPS = 7
	want.Extenders = []schedulerv1.Extender{{URLPrefix: "http://extender", FilterVerb: "filter"}}
	profile := &want.Profiles[0]
	profile.PercentageOfNodesToScore = new(int32(0))
	profile.Plugins.MultiPoint.Disabled = append(profile.Plugins.MultiPoint.Disabled, schedulerv1.Plugin{Name: "ImageLocality"})
	profile.Plugins.Score.Enabled = append(profile.Plugins.Score.Enabled, schedulerv1.Plugin{Name: "NodeResourcesFit", Weight: new(int32(5))})
	fixture.Must(t, yaml.Unmarshal([]byte(`
- name: Lockstep
  args: {scheduleTimeoutSeconds: 60, mode: NonStrict, repairSeconds: 0, reserveAfterSeconds: -1, memberLossPolicy: Keep, maxHoldSeconds: 10000000,
    maxAgeingSeconds: 9, minRunSeconds: 5, maxTurnDelaySeconds: 0, packDevices: false, topologyLevels: [example.com/block, rack]}
- name: NodeResourcesFit
  args: {scoringStrategy: {type: MostAllocated}}
`), &profile.PluginConfig))
	other := *profile
	other.SchedulerName = new("other")
	want.Profiles = append(want.Profiles, other)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMaxHoldSecondsLeavesAgeingAlone(t *testing.T) {
	args, err := configv1.ParseArgs(renderedConfig(t, "pluginArgs: {maxHoldSeconds: 600}").Profiles[0].PluginConfig[0].Args.Raw)
	fixture.Must(t, err)
	if *args.MaxHoldSeconds != 600 || *args.MaxAgeingSeconds != 604800 {
		t.Errorf("holds last %d s and ageing %d s, want 600 s and a week", *args.MaxHoldSeconds, *args.MaxAgeingSeconds)
	}
}

func TestSchemaKnowsEveryPluginArgument(t *testing.T) {
	var schema struct {
		Properties map[string]struct{ Properties map[string]json.RawMessage }
	}
	fixture.Must(t, json.Unmarshal(readFile(t, chart, "values.schema.json"), &schema))
	// An empty list would not be encoded.
	defaults, err := configv1.ParseArgs([]byte("topologyLevels: [rack]"))
	fixture.Must(t, err)
	defaults.TypeMeta = metav1.TypeMeta{}
	encoded, err := json.Marshal(defaults)
	fixture.Must(t, err)
	var args map[string]json.RawMessage
	fixture.Must(t, json.Unmarshal(encoded, &args))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(args)), slices.Sorted(maps.Keys(schema.Properties["pluginArgs"].Properties))); diff != "" {
		t.Error(diff)
	}
}

func TestSchemaKnowsEveryPlugin(t *testing.T) {
	var schema struct {
		Definitions struct{ PluginName struct{ Enum []string } }
	}
	fixture.Must(t, json.Unmarshal(readFile(t, chart, "values.schema.json"), &schema))
	want := slices.AppendSeq([]string{"*", configv1.PluginName}, maps.Keys(plugins.NewInTreeRegistry()))
	slices.Sort(want)
	if diff := cmp.Diff(want, schema.Definitions.PluginName.Enum); diff != "" {
		t.Error(diff)
	}
}

func TestValuesReachThePod(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	objects := render(t, `
image: {repository: "example.com:5000/lockstep", tag: ignored, digest: "`+digest+`", pullSecrets: [login]}
priorityClassName: ours
controller:
  extraArgs: [--v=4]
  podLabels: {team: ml, app.kubernetes.io/component: ignored}
  nodeSelector: {pool: system}
  tolerations: [{operator: Exists}]
`)
	pod := find[appsv1.Deployment](t, objects, "Deployment/"+controller).Spec.Template
	container := pod.Spec.Containers[0]
	got := []string{
		container.Image, pod.Spec.ImagePullSecrets[0].Name, pod.Spec.PriorityClassName, objects["PriorityClass/lockstep"],
		container.Args[len(container.Args)-1], pod.Labels["team"], pod.Labels["app.kubernetes.io/component"],
		pod.Spec.NodeSelector["pool"], string(pod.Spec.Tolerations[0].Operator),
	}
	want := []string{"example.com:5000/lockstep@" + digest, "login", "ours", "", "--v=4", "ml", "controller", "system", "Exists"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGoMemoryLimitFollowsTheContainersUnlessItIsSet(t *testing.T) {
	fromLimit := corev1.EnvVar{Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{
		ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1")},
	}}
	for values, want := range map[string][]corev1.EnvVar{
		"{}":                                   nil,
		"{env: null, resources: null}":         nil,
		"{resources: {limits: {cpu: 1}}}":      nil,
		"{resources: {limits: {memory: 1Gi}}}": {fromLimit},
		"{resources: {limits: {memory: 1Gi}}, env: {GOGC: '200'}}":        {fromLimit, {Name: "GOGC", Value: "200"}},
		"{resources: {limits: {memory: 1Gi}}, env: {GOMEMLIMIT: 900MiB}}": {{Name: "GOMEMLIMIT", Value: "900MiB"}},
	} {
		objects := render(t, "scheduler: "+values+"\ncontroller: "+values)
		for _, name := range []string{scheduler, controller} {
			got := find[appsv1.Deployment](t, objects, "Deployment/"+name).Spec.Template.Spec.Containers[0].Env
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s with the values %s:\n%s", name, values, diff)
			}
		}
	}
}

func TestBadValuesFailByName(t *testing.T) {
	for values, want := range map[string]string{
		"replicaCount: 3":                                                "replicaCount",
		"extraSchedulerNames: [lockstep-demand]":                         "lockstep-demand is for pods that must never run",
		"scheduler: {replica: 3}":                                        "'replica'",
		"scheduler: {replicas: two}":                                     "/scheduler/replicas",
		"scheduler: {leaderElect: false}":                                "scheduler.replicas is 2 but scheduler.leaderElect is false",
		"controller: {leaderElect: false, replicas: 3}":                  "controller.replicas is 3 but controller.leaderElect is false",
		"scheduler: {extraArgs: [--leader-elect=false]}":                 "scheduler.extraArgs: --leader-elect=false",
		"scheduler: {extraArgs: [--leader-elect-resource-name, x]}":      "scheduler.extraArgs: --leader-elect-resource-name",
		"scheduler: {resources: {request: {cpu: 1}}}":                    "'request'",
		"scheduler: {resources: {limits: {memory: 2GB}}}":                "/scheduler/resources/limits/memory",
		"controller: {env: {GOGC: 200}}":                                 "/controller/env/GOGC",
		"image: {repository: 'example.com/lockstep:1'}":                  "/image/repository",
		"pluginArgs: {repairSecs: 1}":                                    "repairSecs",
		"pluginArgs: {mode: strict}":                                     "/pluginArgs/mode",
		"pluginArgs: {maxHoldSeconds: 0}":                                "/pluginArgs/maxHoldSeconds",
		"pluginArgs: {maxAgeingSeconds: 0}":                              "/pluginArgs/maxAgeingSeconds",
		"pluginArgs: {packDevices: 'no'}":                                "/pluginArgs/packDevices",
		"extraSchedulerNames: [lockstep]":                                `extraSchedulerNames: "lockstep"`,
		"pluginArgs: {topologyLevels: [rack, rack]}":                     "/pluginArgs/topologyLevels",
		"pluginArgs: {topologyLevels: rack}":                             "/pluginArgs/topologyLevels",
		"pluginArgs: {minRunSeconds: -1}":                                "/pluginArgs/minRunSeconds",
		"pluginArgs: {maxTurnDelaySeconds: -1}":                          "/pluginArgs/maxTurnDelaySeconds",
		"routing: {enabled: 'false'}":                                    "/routing/enabled",
		"routing: {enable: true}":                                        "'enable'",
		"routing: {excludedNamespaces: ['team-*']}":                      "/routing/excludedNamespaces/0",
		"extraSchedulerNames: [a, a]":                                    "/extraSchedulerNames",
		"profile: {plugins: {scoring: {}}}":                              "scoring",
		"profile: {plugins: {permit: {disabled: [{name: Lockstep}]}}}":   "profile.plugins.permit.disabled",
		"profile: {plugins: {preFilter: {disabled: [{name: '*'}]}}}":     "profile.plugins.preFilter.disabled",
		"profile: {pluginConfig: [{name: Lockstep, args: {mode: any}}]}": "in pluginArgs",
		"profile: {pluginConfig: [{name: NodeResourceFit, args: {}}]}":   "/profile/pluginConfig/0/name",
		"profile: {plugins: {score: {disabled: [{name: Locality}]}}}":    "/profile/plugins/score/disabled/0/name",
		"monitoring: {serviceMonitor: {enable: true}}":                   "'enable'",
	} {
		_, err := fixture.Helm(t, "install", "--dry-run=client", release, chart, "--values="+tempFile(t, values))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}

func TestTooOldAClusterIsRefused(t *testing.T) {
	_, err := fixture.Helm(t, "template", release, chart, "--kube-version=v1.33.4")
	if err == nil || !strings.Contains(err.Error(), "needs Kubernetes 1.34") {
		t.Errorf("got %v", err)
	}
	_, err = fixture.Helm(t, "template", release, chart, "--kube-version=v1.34.1-gke.100")
	fixture.Must(t, err)
}
