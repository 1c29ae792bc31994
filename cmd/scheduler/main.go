// Command lockstep-scheduler is kube-scheduler with Lockstep's gang scheduling.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"

	"github.com/lockstep-scheduler/lockstep/pkg/coscheduling"
)

func main() {
	os.Exit(cli.Run(coscheduling.NewCommand()))
}
