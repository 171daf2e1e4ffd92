package kairos

import (
	"strings"
	"testing"
	"time"
)

type tallySink struct {
	discardSink
	refused int
}

func (s *tallySink) Refused(points int) { s.refused += points }

func TestDecodeWriteTalliesRefusedPoints(t *testing.T) {
	const good = `"name":"m","tags":{"a":"b"}`
	for body, want := range map[string]int{
		`{` + good + `,"datapoints":[[1,1],[2,2]],"timestamp":3,"value":3}`:           0,
		`{` + good + `,"datapoints":[[1,1],[2,null],7],"timestamp":3,"value":3}`:      2,
		`{"name":"m","datapoints":[[1,1],[2,2]],"timestamp":3,"value":3}`:             3,
		`{"timestamp":"noon","value":3}`:                                              1,
		`[7,{"datapoints":7},{` + good + `,"timestamp":3,"value":3},{"na`:             3,
		`{` + good + `,"datapoints":[` + strings.Repeat(`[1,null],`, 500) + `[1,1]]}`: 500,
	} {
		var sink tallySink
		if _, err := DecodeWrite(strings.NewReader(body), time.Millisecond, &sink); err != nil || sink.refused != want {
			t.Errorf("%.100s: %d points are refused (error %v), want %d", body, sink.refused, err, want)
		}
	}
}
