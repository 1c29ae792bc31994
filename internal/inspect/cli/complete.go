package cli

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// completeFlags completes the values of kubectl's own flags. Like every completion, these offer nothing where they fail.
func (p *plugin) completeFlags(root *cobra.Command) {
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := p.kubectl.ToRawKubeConfigLoader().RawConfig()
		return beginningWith(typed, slices.Collect(maps.Keys(config.Contexts)))
	})
	_ = root.RegisterFlagCompletionFunc("namespace", func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return beginningWith(typed, p.namespaces(command))
	})
}

func (p *plugin) namespaces(command *cobra.Command) (names []string) {
	config, err := p.kubectl.ToRESTConfig()
	if err != nil {
		return nil
	}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil
	}
	namespaces, err := client.Namespaces().List(command.Context(), metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, namespace := range namespaces.Items {
		names = append(names, namespace.Name)
	}
	return names
}

// completeJobs offers the titles of the namespace's jobs that match.
func (p *plugin) completeJobs(matches func(*view.Job) bool) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		reader, namespace, err := p.connect()
		if err != nil || len(args) > 1 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		objects, err := reader.Read(command.Context(), cluster.Needs{Jobs: true, Namespace: namespace})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var titles []string
		for _, job := range view.New(objects, time.Now()).Jobs {
			// After a type, only the name is left to complete.
			title, hasType := strings.CutPrefix(job.Title(), strings.Join(append(args, ""), "/"))
			if hasType && matches(job) {
				titles = append(titles, printable(title))
			}
		}
		return beginningWith(typed, titles)
	}
}

func beginningWith(typed string, words []string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(words)
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
}
