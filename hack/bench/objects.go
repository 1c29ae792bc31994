package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	namespace = metav1.NamespaceDefault
	// gangLabel is on every pod, however its subject groups them.
	gangLabel   = "bench/gang"
	zones       = 10
	deviceClass = "gpu.example.com"
	// parallelWrites keeps the API server busy, and is below the streams of one connection.
	parallelWrites = 64
)

// dialect is the API in which gangs are declared.
type dialect int

const (
	lockstepGroups dialect = iota
	kubernetesGroups
)

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func podName(gang string, i int) string { return fmt.Sprintf("%s-%d", gang, i) }

// initialObjects returns what exists before the subject starts.
func (w workload) initialObjects(d dialect) []client.Object {
	var objects []client.Object
	devices := slices.ContainsFunc(w.timed(), func(b batch) bool { return b.kind == claiming })
	if devices {
		objects = append(objects, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: deviceClass}})
	}
	next := 0
	for _, p := range w.nodes {
		for range p.count {
			name := nodeName(next)
			objects = append(objects, testcluster.Node(name, p.gpus, map[string]string{corev1.LabelTopologyZone: strconv.Itoa(next % zones)}))
			if devices {
				objects = append(objects, testcluster.DeviceSlice(name, deviceClass, "gpu", p.gpus))
			}
			next++
		}
	}
	objects = append(objects, w.turnover.objects(w.nodes[0])...)
	for _, b := range slices.Concat(w.blocked, w.backlog) {
		for i := range b.gangs {
			objects = append(objects, b.objects(i, d)...)
		}
	}
	return objects
}

// addJobs creates a Job for each gang whose pods are to have one, and makes it their owner. No Job controller runs.
func (w workload) addJobs(ctx context.Context, c client.Client, objects []client.Object) error {
	if !slices.ContainsFunc(w.backlog, func(b batch) bool { return b.kind == jobWithGroup || b.kind == jobWithLabel }) {
		return nil
	}
	members := map[string][]*corev1.Pod{}
	for _, object := range objects {
		if pod, ok := object.(*corev1.Pod); ok {
			members[pod.Labels[gangLabel]] = append(members[pod.Labels[gangLabel]], pod)
		}
	}
	var jobs []client.Object
	for gang, pods := range members {
		size := int32(len(pods)) //nolint:gosec // No gang that fits in memory overflows.
		jobs = append(jobs, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: gang}, Spec: batchv1.JobSpec{
			Parallelism: &size, Completions: &size, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(pods[0].Labels)}, Spec: *pods[0].Spec.DeepCopy()},
		}})
	}
	if err := createAll(ctx, c, jobs); err != nil {
		return err
	}
	for _, job := range jobs {
		for _, pod := range members[job.GetName()] {
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
		}
	}
	return nil
}

// objects returns one gang: its group, then its pods.
func (b batch) objects(index int, d dialect) []client.Object {
	gang := b.gangName(index)
	tenant := b.namespaceOf(index)
	size := int32(b.size) //nolint:gosec // No gang that fits in memory overflows.
	var objects []client.Object
	newPod := func(name string) *corev1.Pod { return testcluster.Pod(tenant, name, b.gpus) }
	switch {
	case b.kind == plain:
	case b.kind == jobWithLabel:
		newPod = func(name string) *corev1.Pod {
			pod := testcluster.Pod(tenant, name, b.gpus)
			pod.Labels[lockstepv1alpha1.GangLabel] = lockstepv1alpha1.AutoTemplate
			return pod
		}
	case d == kubernetesGroups:
		group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: gang}}
		group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: size}
		objects = append(objects, group)
		newPod = func(name string) *corev1.Pod {
			pod := testcluster.Pod(tenant, name, b.gpus)
			pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &gang}
			return pod
		}
	default:
		objects = append(objects, testcluster.PodGroup(tenant, gang, size))
		newPod = func(name string) *corev1.Pod { return testcluster.Member(tenant, name, gang, b.gpus) }
	}
	for i := range b.size {
		pod := newPod(podName(gang, i))
		pod.Labels[gangLabel] = gang
		if b.shapes > 0 {
			pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = *resource.NewQuantity(int64(1+index%b.shapes), resource.DecimalSI)
		}
		if b.unlike {
			pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(1000+i), resource.DecimalSI)
		}
		objects = append(objects, constrain(pod, b.kind)...)
	}
	if b.limited {
		giveLimit(objects, index)
	}
	return objects
}

// constrain returns the pod, after whatever its constraint needs.
func constrain(pod *corev1.Pod, kind podKind) []client.Object {
	peers := &metav1.LabelSelector{MatchLabels: map[string]string{gangLabel: pod.Labels[gangLabel]}}
	switch kind {
	case antiAffine:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: peers, TopologyKey: corev1.LabelHostname}},
		}}
	case spread:
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{LabelSelector: peers, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule},
		}
	case claiming:
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: "gpu"}}}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new(pod.Name)}}
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}}
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: deviceClass}}}
		return []client.Object{claim, pod}
	case ordinary, plain, jobWithGroup, jobWithLabel:
	}
	return []client.Object{pod}
}

// createAll starts the requests in order, several at a time.
func createAll(ctx context.Context, c client.Client, objects []client.Object) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelWrites)
	for _, object := range objects {
		requests.Go(func() error {
			if err := c.Create(ctx, object); err != nil {
				return fmt.Errorf("create %T %s: %w", object, object.GetName(), err)
			}
			return nil
		})
	}
	return requests.Wait()
}
