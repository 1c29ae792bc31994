// Package cli has the commands of `kubectl lockstep`.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/process/version"
)

// completerName is the program that kubectl runs to complete this plugin's arguments. It is a link to the plugin.
const completerName = "kubectl_complete-lockstep"

// plugin is what the commands share.
type plugin struct {
	genericiooptions.IOStreams
	kubectl *genericclioptions.ConfigFlags
}

// Run carries out a command line, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, commandLine []string, streams genericiooptions.IOStreams) int {
	args := commandLine[1:]
	if strings.HasPrefix(filepath.Base(commandLine[0]), completerName) {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRoot(&plugin{IOStreams: streams, kubectl: genericclioptions.NewConfigFlags(true)})
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(streams.ErrOut, "error:", printable(strings.Join(strings.Fields(err.Error()), " ")))
		return 1
	}
	return 0
}

func newRoot(p *plugin) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-lockstep",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl lockstep"},
		Short:         "Show what runs under Lockstep, what waits and why",
		Version:       version.Get(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	p.kubectl.AddFlags(root.PersistentFlags())
	addVerbosity(root)
	p.completeFlags(root)
	root.AddCommand(p.status(), p.queue(), p.why(), p.nodes(), p.teams(), p.history(), p.promote(), p.ui())
	return root
}

// addVerbosity adds kubectl's -v. Without it nothing is logged, since the client logs what it also returns, and an error has to be one line.
func addVerbosity(root *cobra.Command) {
	var logFlags flag.FlagSet
	klog.InitFlags(&logFlags)
	root.PersistentFlags().AddGoFlag(logFlags.Lookup("v"))
	root.PersistentPreRun = func(*cobra.Command, []string) {
		if !klog.V(1).Enabled() {
			klog.SetLogger(logr.Discard())
		}
	}
}

// connect returns a reader of the kubeconfig's cluster, and the namespace of -n or else of the context. It sends no request.
func (p *plugin) connect() (reader *cluster.Reader, namespace string, err error) {
	loader := p.kubectl.ToRawKubeConfigLoader()
	config, err := p.kubectl.ToRESTConfig()
	// Without any kubeconfig, the loader falls back to a port of localhost, as kubectl does.
	isUnconfigured := clientcmd.IsEmptyConfig(err) || err == nil && config.Host == clientcmd.ClusterDefaults.Server && *p.kubectl.APIServer == ""
	if isUnconfigured {
		return nil, "", errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	reader, err = cluster.NewReader(config)
	return reader, namespace, err
}
