package gang

import (
	"cmp"
	"slices"
	"time"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Policy is a gang's settings, with every field decided.
type Policy struct {
	Mode             schedulingv1alpha1.Mode
	MemberLossPolicy schedulingv1alpha1.MemberLossPolicy
	// Timeout is how long a NonStrict gang gathers.
	Timeout time.Duration
	// ReserveAfter is negative for never.
	ReserveAfter time.Duration
	Repair       time.Duration
}

// Policy looks each field up in the GangGroup, then its PodGroups in order, then args, which
// must have their defaults.
func (g Gang) Policy(args *configv1.LockstepArgs) Policy {
	var p Policy
	// Later calls win.
	overlay := func(spec schedulingv1alpha1.Policy, timeout *int32) {
		p.Mode = cmp.Or(spec.Mode, p.Mode)
		p.MemberLossPolicy = cmp.Or(spec.MemberLossPolicy, p.MemberLossPolicy)
		if timeout != nil && *timeout > 0 {
			p.Timeout = seconds(*timeout)
		}
		if spec.ReserveAfterSeconds != nil {
			p.ReserveAfter = seconds(*spec.ReserveAfterSeconds)
		}
		if spec.RepairSeconds != nil {
			p.Repair = seconds(*spec.RepairSeconds)
		}
	}
	overlay(args.Policy, args.ScheduleTimeoutSeconds)
	for _, group := range slices.Backward(g.Groups) {
		if pg := group.PodGroup; pg != nil {
			overlay(pg.Spec.Policy, pg.Spec.ScheduleTimeoutSeconds)
		}
	}
	if gg := g.GangGroup; gg != nil {
		overlay(gg.Spec.Policy, gg.Spec.ScheduleTimeoutSeconds)
	}
	return p
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
