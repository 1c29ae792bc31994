//go:build ignore

// Package example builds a plugin into the scheduler.
package example

import (
	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/lockstep-scheduler/lockstep/pkg/coscheduling"
)

func runScheduler(plugin runtime.PluginFactory) int {
	if plugin == nil {
		return cli.Run(coscheduling.NewCommand())
	}
	return cli.Run(coscheduling.NewCommand(app.WithPlugin("Example", plugin)))
}
