package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// redrawInterval is the least time between two printouts of --watch.
	redrawInterval = time.Second
	// clockInterval is how often a terminal is redrawn while nothing changes but the time.
	clockInterval = 10 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// listing is a command that reads the cluster and prints something about it, once or at every change.
type listing struct {
	// needs leaves out the namespace. AllNamespaces is set if the command is better for seeing them all, whatever -A says.
	needs func(format) cluster.Needs
	// formats are those of -o, besides the default.
	formats []format
	print   func(*view.Cluster, *output) error
}

// listingFlags are the flags of every listing.
type listingFlags struct {
	format               string
	allNamespaces, watch bool
}

// attach gives a command the flags of a listing, and has it run that.
func (p *plugin) attach(command *cobra.Command, l listing) *cobra.Command {
	var flags listingFlags
	var names []string
	for _, f := range l.formats {
		names = append(names, string(f))
	}
	command.Flags().StringVarP(&flags.format, "output", "o", "", "Output format: "+strings.Join(names, ", "))
	command.Flags().BoolVarP(&flags.allNamespaces, "all-namespaces", "A", false, "Cover all namespaces, or yours if you may not read all")
	command.Flags().BoolVarP(&flags.watch, "watch", "w", false, "Print again at every change, until Ctrl-C")
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	if command.Args == nil {
		command.Args = cobra.NoArgs
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if flags.format != "" && !slices.Contains(names, flags.format) {
			return fmt.Errorf("unknown output format %q: use %s", flags.format, strings.Join(names, ", "))
		}
		return p.show(command.Context(), l, flags)
	}
	return command
}

func (p *plugin) show(ctx context.Context, l listing, flags listingFlags) error {
	reader, namespace, err := p.connect()
	if err != nil {
		return err
	}
	needs := l.needs(format(flags.format))
	needs.Namespace = namespace
	needs.AllNamespaces = needs.AllNamespaces || flags.allNamespaces
	render := func(objects *view.Objects, now time.Time) (*output, error) {
		out := &output{format: format(flags.format), namespace: namespace, allNamespaces: flags.allNamespaces}
		if warning := objects.Leaderless.Warning(); warning != "" {
			out.note("%s", warning)
		}
		return out, l.print(view.New(objects, now), out)
	}
	if flags.watch {
		live, err := reader.Follow(ctx, needs)
		if err != nil {
			return err
		}
		return p.watch(ctx, live, render)
	}
	objects, err := reader.Read(ctx, needs)
	if err != nil {
		return err
	}
	out, err := render(objects, time.Now())
	if err != nil {
		return err
	}
	return p.write(out)
}

func (p *plugin) write(out *output) error {
	if _, err := p.Out.Write(out.body.Bytes()); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	_, _ = p.ErrOut.Write(out.notes.Bytes())
	return nil
}

// watch redraws a terminal. Anything else gets a further printout whenever more than the time has changed.
func (p *plugin) watch(ctx context.Context, live *cluster.Live, render func(*view.Objects, time.Time) (*output, error)) error {
	isTerminal := printers.AllowsColorOutput(p.Out)
	renderState := func(state cluster.State, now time.Time) (*output, error) {
		out, err := render(state.Objects, now)
		if state.Stale != nil {
			out.note("This is out of date since %s: %s", view.Clock(state.Stale.Since, now), state.Stale.Cause)
		}
		return out, err
	}
	var last *output
	var lastAt time.Time
	// At the time of the last printout, the same objects give the same text.
	isNews := func(state cluster.State) bool {
		out, err := renderState(state, lastAt)
		return err != nil || !out.equals(last)
	}
	for {
		changed := live.Changed()
		if state := live.State(ctx); state.NodesRead && (last == nil || isTerminal || isNews(state)) {
			lastAt = time.Now()
			out, err := renderState(state, lastAt)
			if err != nil {
				return err
			}
			p.separate(out, isTerminal, last == nil)
			if err := p.write(out); err != nil {
				return err
			}
			last = out
		}
		if !awaitChange(ctx, changed) {
			return nil
		}
	}
}

// separate sets a printout off from the one before.
func (p *plugin) separate(out *output, isTerminal, isFirst bool) {
	switch {
	case out.format == formatYAML:
		_, _ = io.WriteString(p.Out, "---\n")
	case !out.isTable():
	case isTerminal:
		_, _ = io.WriteString(p.Out, clearScreen)
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
			out.clip(height)
		}
	case !isFirst:
		_, _ = io.WriteString(p.Out, "\n")
	}
}

// awaitChange reports false once ctx has ended.
func awaitChange(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(redrawInterval):
	}
	select {
	case <-ctx.Done():
		return false
	case <-changed:
	case <-time.After(clockInterval):
	}
	return true
}

func (o *output) equals(other *output) bool {
	return bytes.Equal(o.body.Bytes(), other.body.Bytes()) && bytes.Equal(o.notes.Bytes(), other.notes.Bytes())
}
