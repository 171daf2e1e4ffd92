package admin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/engine/store"
)

// bubbleStart is the time at which every synctest bubble begins.
const bubbleStart int64 = 946684800000

// inEveryLayout checks a metric's points as they are, after maintenance of the
// current window, after its seal, and after the deletes have retired.
func (s *server) inEveryLayout(metric, want string) {
	s.t.Helper()
	s.wantPoints(metric, want)
	for _, pause := range []time.Duration{0, 4 * time.Hour, 31 * time.Hour, time.Hour} {
		time.Sleep(pause)
		s.maintain(engine.MaintainOptions{})
		s.wantPoints(metric, want)
	}
	s.expect("GET /api/v1/windows", "", 200, `"state":"frozen","objects":1,`)
}

// pad gives the current window enough segments to be compacted.
func (s *server) pad() {
	for i := range 40 {
		s.write("padding", "a", fmt.Sprintf("[%d,1]", bubbleStart+int64(i)))
	}
}

func (s *server) keys() []string {
	page, err := s.store.List(s.t.Context(), store.ListOptions{Prefix: "tables/default/windows/"})
	if err != nil {
		s.t.Fatal(err)
	}
	var keys []string
	for _, object := range page.Objects {
		keys = append(keys, object.Key)
	}
	return keys
}

// hide takes an object out of the store until restore is called.
func (s *server) hide(ctx context.Context, key string) (restore func()) {
	var data strings.Builder
	body, _, err := s.store.Get(ctx, key, store.GetOptions{})
	if err == nil {
		defer body.Close()
		_, err = io.Copy(&data, body)
	}
	if err := errors.Join(err, s.store.Delete(ctx, []string{key})); err != nil {
		s.t.Fatal(err)
	}
	return func() {
		if _, err := s.store.Put(ctx, key, []byte(data.String()), store.PutOptions{}); err != nil {
			s.t.Fatal(err)
		}
	}
}

func point(value string) string { return fmt.Sprintf("[%d,%s]", bubbleStart, value) }

func TestADoubleZeroReplacesALong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.write("m", "a", point("1"))
		s.write("m", "a", point("0.0"))
		s.pad()
		s.inEveryLayout("m", point("0"))
	})
}

func TestMergingAroundAWriteRevivesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.write("m", "a", point("9"))
		first := s.keys()
		s.write("m", "a", point("2"))
		second := slices.DeleteFunc(s.keys(), func(key string) bool { return slices.Contains(first, key) })[0]
		third := fmt.Sprintf("[%d,3]", bubbleStart+1)
		s.write("m", "a", third)
		s.pad()

		restore := s.hide(t.Context(), second) // as if the compaction's listing had missed it
		if work := s.maintain(engine.MaintainOptions{}); work.Merges == 0 || slices.Contains(s.keys(), first[0]) {
			t.Fatalf("the first write was not merged: %+v", work)
		}
		restore()
		s.inEveryLayout("m", point("2")+","+third)
	})
}

func TestADeletedPointStaysDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.write("m", "a", point("1"))
		s.expect(deletePoints, `{"start_absolute":0,"metrics":[{"name":"m"}]}`, 204, "")
		var want []string
		for i := range 40 {
			want = append(want, fmt.Sprintf("[%d,%d]", bubbleStart+1+int64(i), i))
			s.write("m", "a", want[i])
			if i%7 == 6 {
				s.maintain(engine.MaintainOptions{})
			}
			s.wantPoints("m", strings.Join(want, ","))
		}
		s.inEveryLayout("m", strings.Join(want, ","))
	})
}
