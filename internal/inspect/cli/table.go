package cli

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	columnGap = 2
	// none stands for an empty cell, so that every row has as many words as there are columns.
	none = "-"
)

// column is one column of a table whose rows are of type T.
type column[T any] struct {
	title string
	cell  func(T) string
	// hidden leaves it out, wide leaves it out but for -o wide, and optional leaves it out if all its cells are empty.
	hidden, wide, optional bool
	// elastic cells are shortened where the table would be too wide.
	elastic bool
	// isList is set if a cell is names with commas between them, of which the last are dropped to shorten it.
	isList bool
}

// printTable aligns the rows as kubectl does. The default format fits in [lineWidth].
func printTable[T any](o *output, columns []column[T], rows []T) {
	var cells [][]string
	var widths []int
	var elastic []int
	var isList []bool
	for _, c := range columns {
		if c.hidden || c.wide && o.format != formatWide {
			continue
		}
		texts, isEmpty := c.texts(rows)
		if c.optional && isEmpty {
			continue
		}
		if c.elastic {
			elastic = append(elastic, len(cells))
		}
		cells = append(cells, texts)
		widths = append(widths, widest(texts))
		isList = append(isList, c.isList)
	}
	if o.format == formatDefault {
		shrink(widths, elastic)
	}
	for row := range len(rows) + 1 {
		var line strings.Builder
		for i, width := range widths {
			text := cells[i][row]
			if isList[i] {
				text = shortenList(text, width)
			} else {
				text = shorten(text, width)
			}
			line.WriteString(text)
			line.WriteString(strings.Repeat(" ", width-utf8.RuneCountInString(text)+columnGap))
		}
		o.body.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

// texts returns the title and the cells, and reports whether all cells are empty.
func (c *column[T]) texts(rows []T) (texts []string, isEmpty bool) {
	texts = append(texts, c.title)
	isEmpty = true
	for _, row := range rows {
		text := printable(c.cell(row))
		isEmpty = isEmpty && text == ""
		if text == "" {
			text = none
		}
		texts = append(texts, text)
	}
	return texts, isEmpty
}

func widest(texts []string) (width int) {
	for _, text := range texts {
		width = max(width, utf8.RuneCountInString(text))
	}
	return width
}

// shrink takes from the widest of the elastic columns until the table fits.
func shrink(widths, elastic []int) {
	const narrowest = 5
	excess := columnGap*(len(widths)-1) - lineWidth
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0 && len(elastic) > 0; excess-- {
		i := slices.MaxFunc(elastic, func(a, b int) int { return widths[a] - widths[b] })
		widths[i] = max(widths[i]-1, narrowest)
	}
}

// shorten cuts text near its end, and keeps the last characters, by which names often differ.
func shorten(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	runes := []rune(text)
	tail := width / 3
	return string(runes[:width-tail-1]) + "…" + string(runes[len(runes)-tail:])
}

// shortenList keeps the names that fit and counts the others, as in "vision 40 +2". It cuts a name only if that is the first.
func shortenList(list string, width int) string {
	names := strings.Split(list, ", ")
	for kept := len(names); ; kept-- {
		text := strings.Join(names[:kept], ", ")
		var others string
		if kept < len(names) {
			others = " +" + number(len(names)-kept)
		}
		room := width - len(others)
		if kept == 1 || utf8.RuneCountInString(text) <= room {
			return shorten(shorten(text, max(room, 1))+others, width)
		}
	}
}
