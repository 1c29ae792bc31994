package install_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	routed      = "--set=routing.enabled=true"
	ours, stock = testcluster.SchedulerName, corev1.DefaultSchedulerName
	// hookLabel has a webhook give the pod a GPU.
	hookLabel = "test/webhook"
)

func asksFor(name corev1.ResourceName, quantity string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), name: resource.MustParse(quantity)}
	}
}

func labelled(key, value string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

func inNamespace(name string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Namespace = name }
}

func namesNoScheduler(pod *corev1.Pod) { pod.Spec.SchedulerName = "" }

func ownedBy(kind string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", UID: "1", Controller: new(true)}}
	}
}

func naming(schedulerName string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.SchedulerName = schedulerName }
}

func annotated(annotations map[string]string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Annotations = maps.Clone(annotations) }
}

func hasANode(pod *corev1.Pod) { pod.Spec.NodeName = "node" }

// asOwnPod makes the pod one of the release's Deployment.
func (e *env) asOwnPod(name string) fixture.PodOption {
	e.Helper()
	template := e.PodTemplate(name)
	return func(pod *corev1.Pod) {
		pod.Namespace = home
		pod.Labels = maps.Clone(template.Labels)
		pod.Spec = *template.Spec.DeepCopy()
	}
}

// admit returns what the API server makes of a pod that names no scheduler, unless an option does. It stores nothing.
func (e *env) admit(options ...fixture.PodOption) (*corev1.Pod, error) {
	pod := testcluster.Pod(e.Namespace, "pod", 0)
	namesNoScheduler(pod)
	for _, option := range options {
		option(pod)
	}
	return pod, e.Cluster.Create(e.Context(), pod, client.DryRunAll)
}

// awaitScheduler waits until the API server admits such a pod, and gives it this scheduler.
func (e *env) awaitScheduler(want string, options ...fixture.PodOption) {
	e.Helper()
	e.Eventually(func() error {
		pod, err := e.admit(options...)
		if err == nil && pod.Spec.SchedulerName != want {
			return fmt.Errorf("the pod's scheduler is %s, want %s", pod.Spec.SchedulerName, want)
		}
		return err
	})
}

func TestRouting(t *testing.T) {
	e := startCluster(t, testcluster.Options{APIServerFlags: []string{
		"--feature-gates=GenericWorkload=true", "--runtime-config=scheduling.k8s.io/v1beta1=true,admissionregistration.k8s.io/v1beta1=true",
	}})
	gpu := asksFor(testcluster.GPU, "1")
	// The chart's own pods get one of our labels, so that nothing but their exemption protects them.
	values := "--values=" + tempFile(t, `
extraSchedulerNames: [other]
routing: {excludedNamespaces: [excluded]}
scheduler: {podLabels: {lockstep-scheduler.io/gang: auto}}
controller: {podLabels: {lockstep-scheduler.io/gang: auto}}
`)
	e.Install(values)
	for _, namespace := range []string{home, "excluded", metav1.NamespaceSystem} {
		e.Must(e.Cluster.CreateNamespace(t.Context(), namespace))
	}
	e.startGPUWebhook()
	e.subtest("v1", (*env).checkRoutes)
	e.subtest("Annotations", (*env).checkAnnotations)
	e.subtest("NativePodGroup", func(e *env) {
		e.awaitScheduler(ours, inNativeGroup)
		e.awaitScheduler(stock, inGroupOfJobController)
		e.awaitScheduler(ours, inGroupOfJobController, gpu)
		e.awaitScheduler(ours, inGroupOfJobController, labelled(lockstep.GangLabel, ""))
	})

	e.subtest("PodsWaitWhileLockstepIsDown", func(e *env) {
		e.AddNode(2)
		e.AddGang("job", 2, 1, namesNoScheduler)
		e.StartReplica(scheduler)
		e.AwaitBoundMembers("job", 2)
	})

	e.Install(values, "--set=routing.enabled=false")
	e.awaitScheduler(stock, gpu)
	e.awaitScheduler(stock, labelled(lockstep.GangLabel, lockstep.AutoTemplate))

	// An API server that emulates 1.35 cannot start with this API turned on, so this one is given what 1.35 would get.
	older, err := fixture.Helm(t, "template", release, chart, values, routed, "--kube-version=1.35.0", "--show-only=templates/routing.yaml")
	e.Must(err)
	e.Kubectl("create", "--filename="+tempFile(t, string(older)))
	e.subtest("v1beta1", (*env).checkRoutes)
	e.subtest("NativePodGroupThatLockstepCannotRead", func(e *env) {
		e.awaitScheduler(stock, inNativeGroup, gpu)
		e.awaitScheduler(stock, inNativeGroup, labelled(lockstep.GangLabel, ""))
		e.awaitScheduler(ours, inGroupOfJobController, labelled(lockstep.GangLabel, ""))
	})
}

// inGroupOfJobController does what that controller does to every pod with the gate WorkloadWithJob.
func inGroupOfJobController(pod *corev1.Pod) {
	pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("job-664cbcb7-job-pgt-0-9f9b8f77d")}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "job", UID: "1", Controller: new(true)}}
}

func (e *env) checkRoutes() {
	gpu := asksFor(testcluster.GPU, "1")
	gang := labelled(lockstep.GangLabel, lockstep.AutoTemplate)
	// The API server takes a moment to load a policy, and until then leaves every pod alone.
	e.awaitScheduler(ours, gpu)
	for want, cases := range map[string]map[string][]fixture.PodOption{
		ours: {
			"DeviceClass": {asksFor("deviceclass.resource.kubernetes.io/gpu", "1")},
			"Claim": {func(pod *corev1.Pod) {
				pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
			}},
			"InitContainer": {gpu, func(pod *corev1.Pod) {
				pod.Spec.InitContainers = pod.Spec.Containers
				pod.Spec.Containers = []corev1.Container{{Name: "later", Image: "busybox"}}
			}},
			"GangLabel":          {gang},
			"EmptyGangLabel":     {labelled(lockstep.GangLabel, "")},
			"PodGroupLabel":      {labelled(v1alpha1.PodGroupLabel, "job")},
			"GangAnnotation":     {annotated(map[string]string{lockstep.GangLabel: ""})},
			"PodGroupAnnotation": {annotated(map[string]string{v1alpha1.PodGroupLabel: "job"})},
			"ReplicaSet":         {gpu, ownedBy("ReplicaSet")},
			"LabelledDaemonSet":  {gang, ownedBy("DaemonSet")},
			"BesideLockstep":     {gpu, inNamespace(home)},
			"DeviceFromWebhook":  {labelled(hookLabel, "")},
		},
		stock: {
			"Plain":              {},
			"EmptyPodGroupLabel": {labelled(v1alpha1.PodGroupLabel, "")},
			"OtherLabel":         {labelled("app", "web")},
			"HugePages":          {asksFor("hugepages-2Mi", "2Mi")},
			"NativeResource":     {asksFor("kubernetes.io/batch-cpu", "1")},
			"NoGPUs":             {asksFor(testcluster.GPU, "0")},
			"DaemonSet":          {gpu, ownedBy("DaemonSet")},
			"HasANode":           {gpu, gang, hasANode},
			"KubeSystem":         {gpu, gang, inNamespace(metav1.NamespaceSystem)},
			"Excluded":           {gpu, gang, inNamespace("excluded")},
			"OwnScheduler":       {e.asOwnPod(scheduler)},
			"OwnController":      {e.asOwnPod(controller)},
		},
		"volcano": {"OtherScheduler": {gpu, gang, naming("volcano")}},
		"other":   {"OurOtherName": {gpu, gang, naming("other")}},
	} {
		for name, options := range cases {
			e.subtest(name, func(e *env) { e.awaitScheduler(want, options...) })
		}
	}
}

func (e *env) checkAnnotations() {
	const (
		safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
		doNotDisrupt = "karpenter.sh/do-not-disrupt"
	)
	type options = []fixture.PodOption
	gang := labelled(lockstep.GangLabel, lockstep.AutoTemplate)
	protected := map[string]string{safeToEvict: "false", doNotDisrupt: "true"}
	unprotected := map[string]string{safeToEvict: "true", doNotDisrupt: "false"}
	for name, test := range map[string]struct {
		pod  options
		want map[string]string
	}{
		"Routed":         {options{gang}, protected},
		"PodGroupLabel":  {options{labelled(v1alpha1.PodGroupLabel, "job")}, protected},
		"NativePodGroup": {options{inNativeGroup}, protected},
		"NamesLockstep":  {options{gang, naming(ours)}, protected},
		"OurOtherName":   {options{gang, naming("other")}, protected},
		"SetsBoth":       {options{gang, annotated(unprotected)}, unprotected},
		"SetsOne": {
			options{gang, annotated(map[string]string{safeToEvict: "true", "team": "ml"})},
			map[string]string{safeToEvict: "true", doNotDisrupt: "true", "team": "ml"},
		},
		"NoMember":       {options{asksFor(testcluster.GPU, "1")}, nil},
		"OtherScheduler": {options{gang, naming("volcano")}, nil},
		"DaemonSet":      {options{gang, ownedBy("DaemonSet")}, nil},
		"HasANode":       {options{gang, naming(ours), hasANode}, nil},
		"Excluded":       {options{gang, naming(ours), inNamespace("excluded")}, nil},
	} {
		pod, err := e.admit(test.pod...)
		if err != nil || !maps.Equal(pod.Annotations, test.want) {
			e.Errorf("%s: got %v and error %v, want %v", name, pod.Annotations, err, test.want)
		}
	}
}

// checkRefusals is for a default install on a cluster that cannot route.
func (e *env) checkRefusals() {
	for _, label := range []string{lockstep.GangLabel, v1alpha1.PodGroupLabel} {
		e.Eventually(func() error {
			_, err := e.admit(labelled(label, "job"))
			if message := fmt.Sprint(err); !strings.Contains(message, label) || !strings.Contains(message, "set schedulerName: lockstep") {
				return fmt.Errorf("a pod with the label %s and the default scheduler got the error %q", label, message)
			}
			return nil
		})
	}
	for _, namespace := range []string{home, metav1.NamespaceSystem} {
		e.Must(e.Cluster.CreateNamespace(e.Context(), namespace))
	}
	gang := labelled(lockstep.GangLabel, lockstep.AutoTemplate)
	for name, options := range map[string][]fixture.PodOption{
		"NoMember":       {asksFor(testcluster.GPU, "1")},
		"NamesLockstep":  {gang, naming(ours)},
		"OtherScheduler": {gang, naming("volcano")},
		"HasANode":       {gang, hasANode},
		"KubeSystem":     {gang, inNamespace(metav1.NamespaceSystem)},
		"OwnScheduler":   {e.asOwnPod(scheduler), gang},
	} {
		if _, err := e.admit(options...); err != nil {
			e.Errorf("%s: %v", name, err)
		}
	}
}

// startGPUWebhook gives a GPU to the pods that have hookLabel, as some operators' webhooks do.
func (e *env) startGPUWebhook() {
	e.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			e.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {"nvidia.com/gpu": "1"}}}]`),
		}
		if err := json.NewEncoder(w).Encode(review); err != nil {
			e.Error(err)
		}
	}))
	e.Cleanup(server.Close)
	e.Create(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "gpu.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
		ClientConfig:   registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{hookLabel: ""}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}})
}

func TestInsistingOnRoutingFailsWhereItIsNotServed(t *testing.T) {
	e := startCluster(t, testcluster.Options{APIServerFlags: []string{"--emulated-version=1.35"}})
	if err := e.TryHelm("install", "--create-namespace", release, chart, routed); err == nil || !strings.Contains(err.Error(), "does not serve MutatingAdmissionPolicy") {
		t.Errorf("got %v", err)
	}
}

func TestPoliciesRenderWithoutACluster(t *testing.T) {
	const beta = "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"
	for _, test := range []struct {
		flags string
		// routing is the version of that policy, or empty if there is none.
		routing string
		refusal bool
	}{
		{"", "v1", true},
		{"--kube-version=1.36.0", "v1", true},
		{"--kube-version=1.35.0", "", true},
		{"--kube-version=v1.34.1-gke.100", "", true},
		{"--kube-version=1.35.0 " + routed, "v1beta1", true},
		{"--set=routing.enabled=false", "", false},
		{"--set=routing=null", "v1", true},
		{"--kube-version=1.35.0 --set=extraSchedulerNames={default-scheduler}", "", false},
		// Argo CD passes the kinds that the cluster serves.
		{"--kube-version=1.35.0 --api-versions=v1/Pod," + beta, "v1beta1", true},
		{"--kube-version=1.36.0 --api-versions=v1/Pod", "", true},
	} {
		out, err := fixture.Helm(t, append([]string{"template", release, chart}, strings.Fields(test.flags)...)...)
		fixture.Must(t, err)
		objects := parseManifest(t, out)
		var policy metav1.TypeMeta
		fixture.Must(t, yaml.Unmarshal([]byte(objects["MutatingAdmissionPolicy/lockstep-routing"]), &policy))
		routing := policy.GroupVersionKind().Version
		refusal := objects["ValidatingAdmissionPolicy/lockstep-members"] != ""
		if routing != test.routing || refusal != test.refusal {
			t.Errorf("%q: got routing %q and refusal %t, want %q and %t", test.flags, routing, refusal, test.routing, test.refusal)
		}
	}
}

func TestNotesSayWhatIsRoutedAndHowToChangeThat(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	older := startCluster(t, testcluster.Options{APIServerFlags: []string{"--emulated-version=1.34"}})
	for _, test := range []struct {
		cluster *env
		values  string
		want    []string
	}{
		{e, "routing: {excludedNamespaces: [infra]}", []string{"Routing is on", lockstep.GangLabel, "asks for devices", "kube-system, infra", "--set routing.enabled=false"}},
		{e, "routing: {enabled: false}", []string{"Routing is off", "--set routing.enabled=auto"}},
		{older, "", []string{"Nothing is routed", "set schedulerName: lockstep", "is refused", "--set routing.enabled=false"}},
	} {
		out, err := fixture.Helm(t, "install", release, chart, "--dry-run=server",
			"--values="+tempFile(t, test.values), "--kubeconfig="+test.cluster.Cluster.Kubeconfig)
		fixture.Must(t, err)
		_, notes, _ := strings.Cut(string(out), "\nNOTES:\n")
		for _, want := range test.want {
			if !strings.Contains(notes, want) {
				t.Errorf("with the values %q, the notes lack %q:\n%s", test.values, want, notes)
			}
		}
	}
}
