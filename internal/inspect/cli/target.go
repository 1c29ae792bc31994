package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// target is a job as the user has named it.
type target struct {
	// kind is anything that kubectl takes for a type. It and part may be empty.
	kind, name, part string
}

// parse reads a command's arguments. It takes a title from `queue`, too.
func (t *target) parse(command *cobra.Command, args []string) error {
	text := strings.Join(args, "/")
	kind, name, hasKind := strings.Cut(text, "/")
	if !hasKind {
		kind = ""
		name = text
	}
	name, part, _ := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	if name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("name one job, as in: %s job/train", command.CommandPath())
	}
	*t = target{kind: strings.ToLower(kind), name: name, part: part}
	return nil
}

func (t target) String() string {
	text := strings.TrimPrefix(t.kind+"/"+t.name, "/")
	if t.part != "" {
		text += "[" + t.part + "]"
	}
	return text
}

// namesOfGroups are the ways to write the kinds of group. Kubernetes has a PodGroup too, which kubectl may prefer.
var namesOfGroups = map[string][]string{
	source.KindPodGroup:  {"", "podgroup", "podgroups", "pg", "pgs"},
	source.KindGangGroup: {"", "ganggroup", "ganggroups", "gg"},
}

// names reports whether t is the job's title, or the name of one of its groups.
func (t target) names(c *view.Cluster, job *view.Job) bool {
	hasKind := t.kind == "" || strings.EqualFold(t.kind, job.Kind)
	if hasKind && t.name == job.Name {
		return t.hasPartOf(job)
	}
	for kind, names := range namesOfGroups {
		if slices.Contains(names, t.kind) && c.JobOfGroup(kind, job.Namespace, t.name) == job {
			return true
		}
	}
	return false
}

func (t target) hasPartOf(job *view.Job) bool { return t.part == "" || t.part == job.Part }
