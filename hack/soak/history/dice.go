package history

import (
	"math/rand/v2"
	"time"
)

// dice makes a history's choices. Each history leaves a third of all features out, and uses the others often or always.
// So features meet more often than if all were rare, and a fault in one does not hide those of the others.
type dice struct {
	*rand.Rand

	chances map[string]float64
}

// enabled gives the same answer for a feature throughout a history.
func (d *dice) enabled(feature string) bool {
	if _, decided := d.chances[feature]; !decided {
		d.chances[feature] = pick(d, 0, 0.5, 1)
	}
	return d.chances[feature] > 0
}

func (d *dice) uses(feature string) bool {
	return d.enabled(feature) && d.Float64() < d.chances[feature]
}

// between includes both ends.
func (d *dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d *dice) time(low, high time.Duration) time.Duration {
	return (low + time.Duration(d.Int64N(int64(high-low)))).Round(100 * time.Millisecond)
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// few returns one to three of the choices.
func few[T any](d *dice, choices ...T) []T {
	return []T{pick(d, choices...), pick(d, choices...), pick(d, choices...)}[:d.between(1, 3)]
}
