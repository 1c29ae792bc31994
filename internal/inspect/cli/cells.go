package cli

import (
	"strconv"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

func number[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func optionalNumber[N int32 | int64](n *N) string {
	if n == nil {
		return ""
	}
	return number(*n)
}

func clock(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return view.Clock(t, now)
}

// devices has the vendor's name only in the wide format.
func (o *output) devices(counts view.DeviceCounts) string {
	if o.format == formatWide {
		return view.Devices(counts)
	}
	return view.ShortDevices(counts)
}
