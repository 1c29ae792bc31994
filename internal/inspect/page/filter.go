package page

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// jobFilter is the form by which the line and the timeline choose jobs.
type jobFilter struct {
	Text              string
	Teams, Namespaces []choice
	// IsSet reports whether it leaves out any job.
	IsSet bool
}

// filterJobs returns the jobs that have each word of the address's text, and its team and namespace.
func filterJobs(s *snapshot, a address) (jobs []*view.Job, form jobFilter) {
	words := strings.Fields(strings.ToLower(a.get("q")))
	team := a.get("team")
	namespace := a.get("namespace")
	teams := sets.New[string]()
	namespaces := sets.New[string]()
	for _, job := range s.Jobs {
		teams.Insert(job.Team)
		namespaces.Insert(job.Namespace)
		if (team == "" || job.Team == team) && (namespace == "" || job.Namespace == namespace) && hasWords(job, words) {
			jobs = append(jobs, job)
		}
	}
	return jobs, jobFilter{
		Text:       a.get("q"),
		Teams:      optionsOf(teams, team, "All teams"),
		Namespaces: optionsOf(namespaces, namespace, "All namespaces"),
		IsSet:      len(words) > 0 || team != "" || namespace != "",
	}
}

func hasWords(job *view.Job, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{job.Title(), job.Object.Name, job.Namespace, job.Team, job.User, job.Reason}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// optionsOf keeps the chosen value although no job has it any more, so that the form says what is filtered by.
func optionsOf(values sets.Set[string], chosen, all string) []choice {
	options := []choice{{Label: all, Chosen: chosen == ""}}
	for _, value := range sets.List(values.Insert(chosen).Delete("")) {
		options = append(options, choice{Label: value, Value: value, Chosen: value == chosen})
	}
	return options
}
