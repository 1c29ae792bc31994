package plugin

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// testGrowth needs a site whose 8 GPUs are free.
func testGrowth(t *testing.T, s *site) {
	template := newJob("", "", 0, 2, 0).Spec.Template
	template.Labels["app"] = "serve"
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	s.Create(&appsv1.Deployment{ObjectMeta: s.Meta("serve"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}})
	admin := s.admin(t)
	here := " -n " + s.Namespace
	admin.sees("queue"+here, "deployment/serve Running - 6 gpu ")

	s.Kubectl("scale", "deployment", "serve", "--replicas=1", "--namespace="+s.Namespace)
	admin.sees("why serve"+here, "in 1 pod with 2 nvidia.com/gpu")
	s.Kubectl("scale", "deployment", "serve", "--replicas=5", "--namespace="+s.Namespace)
	admin.sees("queue"+here, `deployment/serve Growing \S+ 2 gpu \+8 `)
	admin.sees("why serve"+here, "made larger.*wait for 8 nvidia.com/gpu")
	admin.sees("teams", `nvidia.com/gpu - - 2 0 8 `)
	s.Kubectl("delete", "deployment", "serve", "--namespace="+s.Namespace, "--cascade=foreground")
}

// testSweep needs a site whose 8 GPUs are free.
func testSweep(t *testing.T, s *site) {
	s.AddPodGroup("sweep", 1)
	s.AddMembers("sweep", 5, 4)
	admin := s.admin(t)
	admin.sees("queue -n "+s.Namespace, `podgroup/sweep Running \S+ 8 gpu \+12 `)
	admin.sees("why sweep -n "+s.Namespace, "Further pods of it wait for 12 nvidia.com/gpu")
	admin.sees("status", `nvidia.com/gpu 8 8 0 0 0 0 0/1 12\n`)
}
