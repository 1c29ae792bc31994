package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/page"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func (p *plugin) ui() *cobra.Command {
	var flags mapFlags
	var port uint16
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve a live page of the line, the teams and the racks",
		Long: "Serve a live, read-only page of the line, the teams and the racks on 127.0.0.1, until Ctrl-C. It covers all namespaces, " +
			"or yours if you may not read all, or that of -n. Whoever is on this machine and has the printed address sees what you may see.",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return p.servePage(command.Context(), port, flags) },
	}
	command.Flags().Uint16Var(&port, "port", 0, "The port to listen on; by default any that is free")
	flags.addTo(command)
	return command
}

func (p *plugin) servePage(ctx context.Context, port uint16, flags mapFlags) error {
	reader, namespace, err := p.connect()
	if err != nil {
		return err
	}
	live, err := reader.Follow(ctx, cluster.Needs{Jobs: true, Nodes: true, Namespace: namespace, AllNamespaces: *p.kubectl.Namespace == ""})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how the command ends.
	}
	if err != nil {
		return err
	}
	options := page.Options{Port: port, Cluster: reader.Host(), RackLabel: flags.rackLabel}
	if flags.resource != "" {
		if options.Resource, err = view.New(live.State(ctx).Objects, time.Now()).ChooseResource(flags.resource); err != nil {
			return err
		}
	}
	server, err := page.Listen(ctx, options)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintln(p.ErrOut, "Open this address, and keep it to yourself. Ctrl-C ends the page.")
	_, _ = fmt.Fprintln(p.Out, server.Address())
	return server.Serve(ctx, live)
}
