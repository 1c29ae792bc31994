package cli

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// printTrace writes the runs that had the resource as a trace for the replay. A trace has pods that are all alike,
// so a run's devices are spread evenly over those of its pods that had any.
func printTrace(c *view.Cluster, o *output, runs []view.EndedRun, resource string) error {
	resource, err := c.ChooseResource(resource)
	if err != nil {
		return err
	}
	slices.SortStableFunc(runs, func(a, b view.EndedRun) int { return a.Queued.Compare(b.Queued) })
	records := [][]string{{"submit", "duration", "limit", "pods", "gpus", "namespace", "user", "name", "result"}}
	for _, run := range runs {
		devices := run.Devices[resource]
		if run.Started.IsZero() || devices == 0 {
			continue
		}
		// Pods that share a device count as one.
		pods := min(max(int64(run.PodsWithDevices), 1), devices)
		var limit string
		if run.LimitSeconds > 0 {
			limit = number(run.LimitSeconds)
		}
		records = append(records, []string{
			number(run.Queued.Unix()), number(max(int64(run.Ran().Seconds()), 1)), limit, number(pods), number((devices + pods - 1) / pods),
			run.Namespace, spreadsheetText(run.User), spreadsheetText(run.Title), spreadsheetText(string(run.Reason)),
		})
	}
	if left := len(runs) + 1 - len(records); left > 0 {
		o.note("Left out: %s that never started or had no %s.", gang.Counted(left, "run"), resource)
	}
	if err := csv.NewWriter(&o.body).WriteAll(records); err != nil {
		return fmt.Errorf("encode the trace: %w", err)
	}
	return nil
}

// spreadsheetText keeps a spreadsheet from taking a cell for a formula.
func spreadsheetText(text string) string {
	text = printable(text)
	if strings.IndexAny(text, "=+-@ ") == 0 {
		return "'" + text
	}
	return text
}
