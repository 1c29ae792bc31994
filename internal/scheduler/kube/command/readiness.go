package command

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"

	"github.com/lockstep-scheduler/lockstep/internal/process/readiness"
)

// extendReadiness makes /readyz fail while the replica could not schedule.
//
// kube-scheduler takes no further checks, and the only part of its server that can be replaced is who may call it.
// An authorizer's error becomes a 500 with the cause, which is how a failed check answers too.
func extendReadiness(c *appconfig.Config) error {
	next := c.Authorization.Authorizer
	if next == nil {
		// Nothing is served.
		return nil
	}
	var lease *types.NamespacedName
	if election := c.ComponentConfig.LeaderElection; election.LeaderElect {
		lease = &types.NamespacedName{Namespace: election.ResourceNamespace, Name: election.ResourceName}
	}
	check, err := readiness.New(c.KubeConfig, lease, corev1.SchemeGroupVersion.WithResource("nodes"))
	if err != nil {
		return err
	}
	c.Authorization.Authorizer = authorizer.AuthorizerFunc(func(ctx context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
		decision, reason, err := next.Authorize(ctx, request)
		if decision == authorizer.DecisionAllow && request.GetPath() == "/readyz" {
			if err := check.Ready(ctx); err != nil {
				return authorizer.DecisionNoOpinion, "", err
			}
		}
		return decision, reason, err
	})
	return nil
}
