package tabular

import (
	"fmt"
	"strings"
)

// Role is what a column is for.
type Role string

// The roles.
const (
	Time    Role = "time"
	Date    Role = "date"
	Nanos   Role = "nanoseconds"
	Offset  Role = "UTC offset"
	Name    Role = "name"   // of each row's metric, in a long file
	Value   Role = "value"  // of each row, in a long file
	Metric  Role = "metric" // a column of values in a wide file
	Tag     Role = "tag"
	Tags    Role = "tags"   // all of them, in an export
	Expiry  Role = "expiry" // in an export
	Quality Role = "quality"
	Ignored Role = "ignored"
)

// Column is a column as it was read.
type Column struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Text is whether its values are stored as text.
	Text bool `json:"text,omitempty"`
}

// Reading tells how a file was read, as far as that came to be known.
type Reading struct {
	Separator string `json:"separator,omitempty"`
	// HeaderLine is 0 if the file has no header.
	HeaderLine int64    `json:"header_line,omitempty"`
	Columns    []Column `json:"columns,omitempty"`
}

// String describes the reading in a line, and then a line for each column.
func (r Reading) String() string {
	var b strings.Builder
	if r.Separator != "" {
		fmt.Fprintf(&b, "separator %q", r.Separator)
		if r.HeaderLine > 0 {
			fmt.Fprintf(&b, ", header on line %d", r.HeaderLine)
		}
		b.WriteByte('\n')
	}
	for _, column := range r.Columns {
		fmt.Fprintf(&b, "column %q: %s", column.Name, column.Role)
		if column.Text {
			b.WriteString(", as text")
		}
		b.WriteByte('\n')
	}
	return strings.TrimSuffix(b.String(), "\n")
}
