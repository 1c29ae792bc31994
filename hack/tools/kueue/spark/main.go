// Command spark runs the controller of Spark's operator. The operator's own program also has its webhooks, which listen
// on every interface, and do not compile with the controller-runtime that Kueue needs.
package main

import (
	"os"

	"github.com/kubeflow/spark-operator/v2/cmd/operator/controller"
)

func main() {
	if controller.NewStartCommand().Execute() != nil {
		os.Exit(1)
	}
}
