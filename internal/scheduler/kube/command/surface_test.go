package command

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
)

func TestTheCommandHasKubeSchedulersFlags(t *testing.T) {
	flags := func(cmd *cobra.Command) (names []string) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name+"="+flag.DefValue) })
		return names
	}
	if diff := cmp.Diff(flags(app.NewSchedulerCommand()), flags(New(nil, nil))); diff != "" {
		t.Error(diff)
	}
}
