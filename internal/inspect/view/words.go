package view

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// exactPositions is how many positions the scheduler does not round.
const exactPositions = 20

// Seconds turns a limit into a duration, which cannot be longer than some 290 years.
func Seconds(seconds int64) time.Duration {
	return time.Duration(min(seconds, int64(math.MaxInt64/time.Second))) * time.Second
}

// Span writes a length of time in its two largest units, such as 3h12m, where kubectl would write 3h or 120m.
// Clocks differ, so one below zero is 0s.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return inUnits(d/day, "d", d%day/time.Hour, "h")
	case d >= time.Hour:
		return inUnits(d/time.Hour, "h", d%time.Hour/time.Minute, "m")
	case d >= time.Minute:
		return inUnits(d/time.Minute, "m", d%time.Minute/time.Second, "s")
	}
	return fmt.Sprintf("%ds", max(d/time.Second, 0))
}

func inUnits(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
}

// Limit writes a time limit, and nothing for none.
func Limit(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return Span(Seconds(seconds))
}

// Listed joins one or more names as a sentence would.
func Listed(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// Clock writes a time in the zone of now, with its date if that is another day.
func Clock(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() != now.Year():
		return t.Format("2006-01-02")
	case t.YearDay() != now.YearDay():
		return t.Format("Jan 2 15:04")
	}
	return t.Format("15:04")
}

// Moment writes a time for use in a sentence, such as "15:04 (in 2h)".
func Moment(t, now time.Time) string {
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", Clock(t, now), Span(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", Clock(t, now), Span(now.Sub(t)))
}

// Place writes a position in the line. One that is rounded has a plus, and none is "".
func Place(position int32) string {
	switch {
	case position == 0:
		return ""
	case position >= exactPositions:
		return strconv.Itoa(int(position)) + "+"
	}
	return strconv.Itoa(int(position))
}

// MostFirst returns the names under which devices are counted, the one that has most first.
func MostFirst(devices DeviceCounts) []string {
	return slices.SortedFunc(maps.Keys(devices), func(a, b string) int {
		return cmp.Or(cmp.Compare(devices[b], devices[a]), cmp.Compare(a, b))
	})
}

// Devices writes counts in full, such as "16 nvidia.com/gpu".
func Devices(devices DeviceCounts) string {
	var parts []string
	for _, resource := range MostFirst(devices) {
		parts = append(parts, fmt.Sprintf("%d %s", devices[resource], resource))
	}
	return strings.Join(parts, ", ")
}

// ShortDevices writes counts for a column, such as "16 gpu".
func ShortDevices(devices DeviceCounts) string {
	var parts []string
	for _, resource := range MostFirst(devices) {
		parts = append(parts, fmt.Sprintf("%d %s", devices[resource], ShortKind(resource)))
	}
	return strings.Join(parts, ", ")
}

// ShortKind leaves the vendor out: both nvidia.com/gpu and gpu.nvidia.com are gpu.
func ShortKind(resource string) string {
	if _, name, isExtended := strings.Cut(resource, "/"); isExtended {
		return name
	}
	name, _, _ := strings.Cut(resource, ".")
	return name
}
