// Package tabular reads tables of points: CSV and TSV, long and wide. It imports
// the engine and intake.
package tabular

import (
	"errors"
	"io"

	"github.com/casementdb/casement/internal/wire/intake"
)

const maxHeaderLine = 1000

var errUnwritten = errors.New("tabular: the reader is not written yet")

// Decode gives the points of a CSV or TSV file to sink, as intake.FileSink asks.
// The Reading is of use after an error too.
func Decode(r io.Reader, settings Settings, sink intake.FileSink) (Reading, error) {
	return Reading{}, errUnwritten
}

// Rows turns rows of cells into points, for a format that finds its own cells.
// Give a time as RFC 3339 (without the zone if it is local), a double in
// strconv's 'e' format, and a null as "".
type Rows struct{}

// NewRows gives each named column its role.
func NewRows(names []string, settings Settings, sink intake.FileSink) (*Rows, error) {
	return nil, errUnwritten
}

// Columns returns the columns with their roles.
func (r *Rows) Columns() []Column { return nil }

// Add reads a row, and keeps no reference to its cells.
func (r *Rows) Add(line int64, cells []string) error { return errUnwritten }

// Close settles the rows that were held back, which lie in a repeated hour.
func (r *Rows) Close() error { return errUnwritten }

func newNumbers(Settings) (int, error) { return 0, nil }
func newClock(Settings) (int, error)   { return 0, nil }
func fold(s string) string             { return s }
func wholeNumber(string) (int64, bool) { return 0, false }
