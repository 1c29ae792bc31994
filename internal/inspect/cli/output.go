package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// lineWidth is what the default output fits in.
const lineWidth = 100

// format is a value of -o.
type format string

const (
	formatDefault format = ""
	formatWide    format = "wide"
	formatJSON    format = "json"
	formatYAML    format = "yaml"
	formatCSV     format = "csv"
)

var usualFormats = []format{formatWide, formatJSON, formatYAML}

// output is one printout. Its methods keep what tenants have written from acting on the terminal.
type output struct {
	format format
	// namespace is that of -n or of the context. It does not apply if allNamespaces is set.
	namespace     string
	allNamespaces bool
	// body goes to standard output, and notes to standard error.
	body, notes bytes.Buffer
}

// printable replaces control characters, and the marks that change the direction of text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (o *output) isTable() bool { return o.format == formatDefault || o.format == formatWide }

func (o *output) covers(namespace string) bool { return o.allNamespaces || namespace == o.namespace }

// sentence prints a paragraph. Its later lines are indented as far as the prefix of the first.
func (o *output) sentence(prefix, text string) {
	wrapped := wordwrap.WrapString(printable(text), uint(lineWidth-len(prefix)))
	o.body.WriteString(prefix + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(prefix))) + "\n")
}

func (o *output) blankLine() { o.body.WriteString("\n") }

func (o *output) note(format string, args ...any) {
	o.notes.WriteString(wordwrap.WrapString(printable(fmt.Sprintf(format, args...)), lineWidth) + "\n")
}

// clip drops the last lines of the body, so that all fits a screen of the given height. The cursor and a note take a line each.
func (o *output) clip(height int) {
	room := height - bytes.Count(o.notes.Bytes(), []byte("\n")) - 2
	lines := slices.Collect(bytes.Lines(o.body.Bytes()))
	if room > 0 && len(lines) > room {
		o.body.Truncate(len(slices.Concat(lines[:room]...)))
		o.note("%d more lines do not fit.", len(lines)-room)
	}
}

// noteGaps says which jobs the caller cannot see, of those that were asked for.
func (o *output) noteGaps(c *view.Cluster) {
	if o.allNamespaces && c.Access.Narrowed {
		o.note("Showing namespace %s, since you may not read all.", c.Access.Namespace)
	}
	if !c.MayRead("pods") {
		o.note("Plain pods are left out, since you may not list pods.")
	}
}

// noteNothing is for an empty list, which what describes.
func (o *output) noteNothing(what string) {
	if o.allNamespaces {
		o.note("%s.", what)
	} else {
		o.note("%s in namespace %s.", what, o.namespace)
	}
}

// encode prints a value as JSON or YAML.
func encode[T any](o *output, value T) error {
	text, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		return fmt.Errorf("encode the output: %w", err)
	}
	text = append(unprintable.ReplaceAllFunc(text, escapeInJSON), '\n')
	if o.format == formatYAML {
		if text, err = yaml.JSONToYAML(text); err != nil {
			return fmt.Errorf("encode the output: %w", err)
		}
	}
	o.body.Write(text)
	return nil
}

// unprintable matches the characters that JSON leaves as they are, although a terminal acts on some and YAML refuses them.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

func escapeInJSON(character []byte) []byte {
	return fmt.Appendf(nil, `\u%04x`, bytes.Runes(character)[0])
}

// encodeList prints a list under the key items, as kubectl does.
func encodeList[T any](o *output, items []T) error {
	return encode(o, map[string][]T{"items": append([]T{}, items...)})
}
