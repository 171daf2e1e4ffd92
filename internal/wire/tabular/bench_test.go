package tabular

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/casementdb/casement/engine"
)

type counter struct{ points int }

func (*counter) Series(string, []engine.Tag) (engine.Series, error) { return engine.Series{}, nil }
func (*counter) Refuse(int64, string)                               {}

func (c *counter) Add(engine.Series, time.Time, engine.Value, time.Duration) error {
	c.points++
	return nil
}

// A shape is a kind of file. Its row takes a time, a series' number and the two parts of a value.
type shape struct {
	name, header, row, layout string
	settings                  Settings
	pointsPerRow              int
}

var shapes = []shape{
	{"long", "time,metric,value,site", "%s,line1.temp%d,%d.%02d,north", time.RFC3339, Settings{}, 1},
	{"local", "VarName;TimeString;VarValue;Validity", `"Oven%[2]d";"%[1]s";%[3]d,%02[4]d;1`, "02.01.2006 15:04:05",
		Settings{TimeZone: "Europe/Berlin", DateOrder: "dmy", GoodQuality: these("1")}, 1},
	{"wide", "date,time,a,b,c,d", "%s,%d,%d.%02d,true,-0.5", "2006/01/02,15:04:05", utc, 4},
}

func (s shape) file(rows int) []byte {
	file := []byte(s.header + "\n")
	for i := range rows {
		at := time.Unix(1740895200+int64(i), 0).UTC().Format(s.layout)
		file = fmt.Appendf(file, s.row+"\n", at, i%100, i%977, i%89)
	}
	return file
}

func (s shape) decode(t testing.TB, file []byte, rows int) {
	var got counter
	if _, err := Decode(bytes.NewReader(file), s.settings, &got); err != nil || got.points != rows*s.pointsPerRow {
		t.Fatalf("%d rows gave %d points (error: %v)", rows, got.points, err)
	}
}

func BenchmarkDecode(b *testing.B) {
	const rows = 1_000_000
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			file := s.file(rows)
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				s.decode(b, file, rows)
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	const rows = 30_000
	for _, s := range shapes {
		file := s.file(rows)
		if count := testing.AllocsPerRun(1, func() { s.decode(t, file, rows) }); count > rows/30 {
			t.Errorf("%d %s rows took %.0f allocations", rows, s.name, count)
		}
	}
}
