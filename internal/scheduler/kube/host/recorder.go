package host

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
)

// reasonScheduled is that of the Event which the scheduler records after a bind.
const reasonScheduled = "Scheduled"

// recorder sends to the writer the Events of members, and those that no later attempt would repeat: a bind's.
// The scheduler's own broadcaster drops Events in silence, once a thousand are waiting and when it stops.
type recorder struct {
	events.EventRecorderLogger
	writer  *apiwriter.Writer
	profile string
}

func (r recorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return recorder{r.EventRecorderLogger.WithLogger(logger), r.writer, r.profile}
}

func (r recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	if pod, ok := regarding.(*corev1.Pod); ok && (reason == reasonScheduled || source.IsMember(pod)) {
		r.writer.Record(apiwriter.Event{
			Regarding: apiwriter.PodReference(pod), Profile: r.profile,
			Type: eventType, Reason: reason, Action: action, Note: fmt.Sprintf(note, args...),
		})
		return
	}
	r.EventRecorderLogger.Eventf(regarding, related, eventType, reason, action, note, args...)
}
