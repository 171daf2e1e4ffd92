package tabular

import (
	"errors"
	"fmt"
)

// A doubt is about a value that could be read once a setting said how.
type doubt struct{ error }

func doubtf(format string, args ...any) error { return doubt{fmt.Errorf(format, args...)} }

func isDoubt(err error) bool { return errors.As(err, new(doubt)) }

// A contradiction shows that earlier rows may have been misread, which ends the file.
type contradiction struct{ error }

// A habit is one of two ways of writing, such as day first or month first.
type habit int

// evidence is what the values that read only one way show of a file's habit.
type evidence struct {
	shown [2]bool
	// assumed holds the first value that was read by each habit without showing it.
	assumed [2]string
	// surveying is set while nothing read is stored, so that nothing is assumed.
	surveying bool
}

// show notes a value that only h explains. The advice names the setting for h.
func (e *evidence) show(h habit, value, advice string) error {
	e.shown[h] = true
	if earlier := e.assumed[1-h]; earlier != "" {
		return contradiction{fmt.Errorf("%.40q is written another way than the earlier %s was read, so no row can be trusted; %s", value, earlier, advice)}
	}
	return nil
}

// only reports whether the file has shown h and never the other habit.
func (e *evidence) only(h habit) bool { return e.shown[h] && !e.shown[1-h] }

func (e *evidence) assume(h habit, value string) {
	if e.assumed[h] == "" && !e.surveying {
		e.assumed[h] = fmt.Sprintf("%.40q", value)
	}
}
