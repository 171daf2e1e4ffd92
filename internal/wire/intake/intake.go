// Package intake is what the decoders of writes share: where points go, and how
// numbers and tags are read. It imports the engine and jsonstream.
package intake

import (
	"fmt"
	"time"

	"github.com/casementdb/casement/engine"
)

// MaxProblems is how many of a write's problems are listed. The rest are counted.
const MaxProblems = 100

// Unlisted returns the problem that stands for those past MaxProblems.
func Unlisted(count int) string {
	return fmt.Sprintf("%d more errors are not listed; the limit is %d.", count, MaxProblems)
}

// Sink takes the points of a write, as *engine.Batch does. The strings that it
// is given are valid only during the call. An engine.ErrInvalid refuses one
// series or point, and any other error ends the write. A decoder adds a series'
// points before it names another series.
type Sink interface {
	Series(metric string, tags []engine.Tag) (engine.Series, error)
	Add(series engine.Series, at time.Time, value engine.Value, ttl time.Duration) error
}

// Tally is a Sink that wants to know how many points a decoder left out, which
// the problems do not tell: one bad name refuses all the points of its metric.
type Tally interface {
	Sink
	// Refused counts more points. What could not be read as points counts as one.
	Refused(points int)
}
