package operators_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// This file stands in for Spark itself, and makes the pods that Spark would from what the real operator passes to it.

const (
	// sparkSubmit is the name under which the operator runs this test's own program.
	sparkSubmit = "spark-submit"
	sparkRole   = "spark-role"
	// executorsAnnotation is on a driver, and holds the pods that it makes once it runs.
	executorsAnnotation = "test/executors"
)

// sparkConf holds the arguments --conf of spark-submit.
type sparkConf map[string]string

// submitDriver is spark-submit.
func submitDriver(args []string) error {
	conf := sparkConf{}
	for i, arg := range args {
		if key, value, found := strings.Cut(arg, "="); found && i > 0 && args[i-1] == "--conf" {
			conf[key] = value
		}
	}
	driver, driverErr := conf.podOf("driver")
	executor, executorErr := conf.podOf("executor")
	instances, instancesErr := strconv.Atoi(conf["spark.executor.instances"])
	config, configErr := clientcmd.BuildConfigFromFlags("", os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
	if err := errors.Join(driverErr, executorErr, instancesErr, configErr); err != nil {
		return err
	}
	driver.Name = conf["spark.kubernetes.driver.pod.name"]
	executor.GenerateName = strings.TrimSuffix(driver.Name, "driver") + "exec-"
	var executors []*corev1.Pod
	for id := range instances {
		executors = append(executors, executor.DeepCopy())
		executors[id].Labels["spark-exec-id"] = strconv.Itoa(id + 1)
	}
	encoded, err := json.Marshal(executors)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&driver.ObjectMeta, executorsAnnotation, string(encoded))
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	return api.Create(context.Background(), driver)
}

// podOf lays the settings of a role over its pod template.
func (c sparkConf) podOf(role string) (*corev1.Pod, error) {
	prefix := "spark.kubernetes." + role + "."
	text, err := os.ReadFile(c[prefix+"podTemplateFile"])
	pod := &corev1.Pod{}
	if err := errors.Join(err, yaml.Unmarshal(text, pod)); err != nil {
		return nil, fmt.Errorf("read the template of the %s: %w", role, err)
	}
	pod.Namespace = c["spark.kubernetes.namespace"]
	metav1.SetMetaDataLabel(&pod.ObjectMeta, sparkRole, role)
	for key, value := range c {
		if label, isLabel := strings.CutPrefix(key, prefix+"label."); isLabel {
			pod.Labels[label] = value
		}
	}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	main := &pod.Spec.Containers[0]
	main.Image = c[prefix+"container.image"]
	cores, err := resource.ParseQuantity(c["spark."+role+".cores"])
	// That is Spark's default heap and overhead for a JVM.
	main.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: cores, corev1.ResourceMemory: resource.MustParse("1408Mi")}
	return pod, err
}

// runDrivers does what the drivers of a namespace would, until ctx ends: each makes its executors once it runs, and they end with it.
func runDrivers(ctx context.Context, api client.Client, namespace string) error {
	started := sets.New[types.UID]()
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := api.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{sparkRole})
		alive := sets.New[types.UID]()
		for _, pod := range pods.Items {
			if pod.Labels[sparkRole] != "driver" || gang.Ended(&pod) {
				continue
			}
			alive.Insert(pod.UID)
			if pod.Status.Phase == corev1.PodRunning && !started.Has(pod.UID) {
				started.Insert(pod.UID)
				err = errors.Join(err, makeExecutors(ctx, api, &pod))
			}
		}
		for _, pod := range pods.Items {
			if driver := metav1.GetControllerOf(&pod); pod.Labels[sparkRole] == "executor" && driver != nil && !alive.Has(driver.UID) {
				err = errors.Join(err, client.IgnoreNotFound(api.Delete(ctx, &pod)))
			}
		}
		return false, err
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func makeExecutors(ctx context.Context, api client.Client, driver *corev1.Pod) error {
	var executors []*corev1.Pod
	err := json.Unmarshal([]byte(driver.Annotations[executorsAnnotation]), &executors)
	for _, executor := range executors {
		executor.OwnerReferences = append(executor.OwnerReferences, *metav1.NewControllerRef(driver, corev1.SchemeGroupVersion.WithKind("Pod")))
		err = errors.Join(err, api.Create(ctx, executor))
	}
	return err
}
