package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// column is one column of a trace. If that holds numbers, it says which.
type column struct {
	name        string
	least, most float64
	// counts is set for a number of things, which must be whole. The other columns hold seconds.
	counts bool
	// optional is set if the column, or a cell of it, may be left out. It then reads as 0.
	optional bool
}

var (
	// A submission may be a Unix time.
	submitColumn   = column{name: "submit", most: 1e10}
	durationColumn = column{name: "duration", most: float64(1000 * day)}
	// These are the bounds of activeDeadlineSeconds.
	limitColumn = column{name: "limit", least: 1, most: math.MaxInt32, optional: true}
	podsColumn  = column{name: "pods", least: 1, most: 1e6, counts: true}
	gpusColumn  = column{name: "gpus", least: 1, most: 1e6, counts: true}

	namespaceColumn = column{name: "namespace", optional: true}
	userColumn      = column{name: "user", optional: true}

	numberColumns = []column{submitColumn, durationColumn, limitColumn, podsColumn, gpusColumn}
	columns       = append([]column{namespaceColumn, userColumn}, numberColumns...)
)

// plainLineEnds is for the readers of CSV and YAML. They do not end a line at a carriage return alone, as some programs for macOS do.
var plainLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse reads one number.
func (c column) parse(cell string) (int64, error) {
	if cell == "" && c.optional {
		return 0, nil
	}
	value, err := strconv.ParseFloat(cell, 64)
	if err == nil && value >= c.least && value <= c.most && (!c.counts || value == math.Trunc(value)) {
		return int64(math.Round(value)), nil
	}
	want := "a plain number of seconds"
	if c.counts {
		want = "a whole number"
	}
	want += fmt.Sprintf(" from %.0f to %.0f", c.least, c.most)
	if c.optional {
		want += ", or empty for none"
	}
	return 0, fmt.Errorf("%.40q must be %s", cell, want)
}

// readTrace reads the jobs in a CSV file, and checks that each fits c.
func readTrace(path string, c cluster) (trace, error) {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return trace{}, err
	}
	t, err := parseTrace(data, c)
	if err != nil {
		return trace{}, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func parseTrace(data []byte, c cluster) (trace, error) {
	if bytes.ContainsRune(data, 0) {
		return trace{}, errors.New("the file has zero bytes in it, as UTF-16 text or a workbook does; save it as CSV in UTF-8")
	}
	text := plainLineEnds.Replace(string(data))
	s := &sheet{reader: csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))}
	// An empty row may have any number of cells, so the others are counted here.
	s.reader.FieldsPerRecord = -1
	s.reader.TrimLeadingSpace = true
	if err := s.readHeader(); err != nil {
		return trace{}, err
	}
	t := trace{cluster: c, unusedColumns: s.unusedColumns()}
	for {
		j, err := s.readJob(c)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return trace{}, err
		}
		t.jobs = append(t.jobs, j)
	}
	if len(t.jobs) == 0 {
		return trace{}, errors.New("there are no jobs below the header")
	}
	slices.SortStableFunc(t.jobs, func(a, b job) int { return cmp.Compare(a.submit, b.submit) })
	first := t.jobs[0].submit
	t.began = int64(first)
	for i := range t.jobs {
		t.jobs[i].submit -= first
	}
	return t, nil
}

// sheet is a CSV file that is being read.
type sheet struct {
	reader *csv.Reader
	// header is in lower case. row is the one that was read last.
	header, row []string
}

// next moves to the next row that is not empty, and trims its cells.
func (s *sheet) next() (err error) {
	for {
		if s.row, err = s.reader.Read(); err != nil {
			return err
		}
		for i, cell := range s.row {
			s.row[i] = strings.TrimSpace(cell)
		}
		if slices.ContainsFunc(s.row, func(cell string) bool { return cell != "" }) {
			return nil
		}
	}
}

func (s *sheet) rowError(err error) error {
	line, _ := s.reader.FieldPos(0)
	return fmt.Errorf("line %d: %w", line, err)
}

// cellError names a cell as a spreadsheet would: its column counts cells, not characters.
func (s *sheet) cellError(i int, err error) error {
	line, _ := s.reader.FieldPos(i)
	return fmt.Errorf("line %d, column %d (%s): %w", line, i+1, s.header[i], err)
}

func (s *sheet) readHeader() error {
	err := s.next()
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case err != nil:
		return fmt.Errorf("the header must be names with commas between them, not semicolons or tabs: %w", err)
	}
	for _, name := range s.row {
		s.header = append(s.header, strings.ToLower(name))
	}
	for _, c := range columns {
		first := slices.Index(s.header, c.name)
		if first < 0 && !c.optional {
			return s.rowError(missingColumn(c, strings.Join(s.row, ",")))
		}
		if later := slices.Index(s.header[first+1:], c.name); later >= 0 {
			return s.cellError(first+1+later, fmt.Errorf("column %d has the same name", first+1))
		}
	}
	return nil
}

// missingColumn names the likely reason why header lacks c.
func missingColumn(c column, header string) error {
	switch {
	case strings.Contains(header, ";"):
		return errors.New("the columns are separated by semicolons; save the file with commas")
	case strings.Contains(header, "\t"):
		return errors.New("the columns are separated by tabs; save the file with commas")
	}
	return fmt.Errorf("the header %.80q has no column %q; the first row must name submit, duration, pods, gpus and optionally limit, namespace and user, with commas between them", header, c.name)
}

func (s *sheet) unusedColumns() []string {
	return slices.DeleteFunc(slices.Clone(s.header), func(name string) bool {
		return name == "" || slices.ContainsFunc(columns, func(c column) bool { return c.name == name })
	})
}

// readJob returns io.EOF after the last job.
func (s *sheet) readJob(c cluster) (job, error) {
	if err := s.next(); err != nil {
		return job{}, err
	}
	if len(s.row) != len(s.header) {
		return job{}, s.rowError(fmt.Errorf("the row has %d columns and the header has %d", len(s.row), len(s.header)))
	}
	values := map[column]int64{}
	for _, col := range numberColumns {
		i := slices.Index(s.header, col.name)
		if i < 0 {
			continue
		}
		value, err := col.parse(s.row[i])
		if err != nil {
			return job{}, s.cellError(i, err)
		}
		values[col] = value
	}
	j := job{
		submit: seconds(values[submitColumn]), duration: seconds(values[durationColumn]), limit: seconds(values[limitColumn]),
		pods: int(values[podsColumn]), gpus: int(values[gpusColumn]),
		owner: owner{namespace: cmp.Or(s.cell(namespaceColumn), metav1.NamespaceDefault), user: s.cell(userColumn)},
	}
	if err := checkNamespace(j.namespace); err != nil {
		return job{}, s.cellError(slices.Index(s.header, namespaceColumn.name), err)
	}
	return j, s.checkFit(j, c)
}

// cell returns the row's text in a column, which is empty if the file lacks that.
func (s *sheet) cell(c column) string {
	if i := slices.Index(s.header, c.name); i >= 0 {
		return s.row[i]
	}
	return ""
}

func (s *sheet) checkFit(j job, c cluster) error {
	switch room := c.podsThatFit(j.gpus); {
	case room == 0:
		return s.cellError(slices.Index(s.header, gpusColumn.name),
			fmt.Errorf("the job can never start: each pod needs %d GPUs, and a node has %d (-gpus-per-node)", j.gpus, c.gpusPerNode))
	case room < j.pods:
		return s.cellError(slices.Index(s.header, podsColumn.name),
			fmt.Errorf("the job can never start: it has %d pods of %d GPUs, and %d nodes have room for %d", j.pods, j.gpus, c.nodes, room))
	}
	return nil
}
