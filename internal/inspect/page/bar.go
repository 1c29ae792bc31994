package page

import "strconv"

// pattern is drawn over a colour, so that no meaning rests on colour alone. It is the id of an SVG pattern in the frame.
type pattern string

const (
	borrowed      pattern = "borrowed"
	held          pattern = "held"
	reserved      pattern = "reserved"
	unschedulable pattern = "unschedulable"
	over          pattern = "over"
	waiting       pattern = "waiting"
)

// paint is how some devices are drawn.
type paint struct {
	Colour  colour
	Pattern pattern
}

// amount is some devices that are drawn alike.
type amount struct {
	paint
	Devices int64
	// Label is for a legend.
	Label string
}

// segment is a part of a bar. Its place is in attributes of SVG, since the page allows no inline style.
type segment struct {
	paint
	X, Width percent
}

// percent is a share of a bar's width.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

func share(part, whole int64) percent { return percent(100 * float64(part) / float64(max(whole, 1))) }

// stacked lays amounts side by side on a bar that stands for total devices.
func stacked(total int64, amounts ...amount) (segments []segment) {
	var before int64
	for _, a := range amounts {
		if a.Devices > 0 {
			segments = append(segments, segment{paint: a.paint, X: share(before, total), Width: share(a.Devices, total)})
			before += a.Devices
		}
	}
	return segments
}
