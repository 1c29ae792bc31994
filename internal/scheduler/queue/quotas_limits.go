package queue

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// describeRefusedLimits says how a quota would refuse to let a gang's members have their Team's limit, or returns "". A pod comes
// under the scope Terminating with that. A limit cannot be taken back, so a part of the gang would use the quota up and never start.
func (q *Quotas) describeRefusedLimits(e *entry, use *quotaUse) string {
	isScoped := len(use.object.Spec.Scopes) > 0 || use.object.Spec.ScopeSelector != nil
	if !isScoped || e.summary.limits == (runlimit.Run{}) {
		return ""
	}
	var needed corev1.ResourceList
	for pod := range neededPods(e) {
		limit := e.summary.limits.For(pod, e.summary.completeAt)
		if limit.Length > 0 && len(use.byPod[pod.UID]) == 0 {
			needed = quota.Add(needed, q.use.usageOf(use.object, limit.Applied(pod)))
		}
	}
	left := use.left()
	name := firstExceeded(needed, left)
	if name == "" {
		return ""
	}
	return fmt.Sprintf("ResourceQuota %s has %s %s left, and the members need %s once they have their Team's limit", use.object.Name, new(left[name]), name, new(needed[name]))
}
