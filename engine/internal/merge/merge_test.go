package merge

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/casementdb/casement/engine/internal/model"
)

type place struct {
	key  model.Key
	time model.Time
}

type entry struct {
	key   model.Key
	point model.Point
}

func sorted(points map[place]model.Point) (entries []entry) {
	for _, p := range slices.SortedFunc(maps.Keys(points), func(a, b place) int {
		return cmp.Or(a.key.Compare(b.key), cmp.Compare(a.time, b.time))
	}) {
		entries = append(entries, entry{p.key, points[p]})
	}
	return entries
}

// listSource cuts entries into chunks of random length, and reuses its chunk.
type listSource struct {
	entries []entry
	random  *rand.Rand
	chunk   model.Chunk
}

func (s *listSource) Next(context.Context) (*model.Chunk, error) {
	if len(s.entries) == 0 {
		return nil, nil
	}
	s.chunk.Key = s.entries[0].key
	s.chunk.Reset()
	for n := 1 + s.random.IntN(40); n > 0 && len(s.entries) > 0 && s.entries[0].key == s.chunk.Key; n-- {
		s.chunk.Append(s.entries[0].point)
		s.entries = s.entries[1:]
	}
	return &s.chunk, nil
}

func TestMergeKeepsTheWinnerOfEachTime(t *testing.T) {
	metrics := []string{"m", "m", "m.", "n"}
	tags := []model.Tags{"{}", `{"a":"b"}`, `{"a":"b","c":"d"}`, `{"a":"b","c":"de"}`, `{"a":"b","c":"e"}`, `{"a":"bc"}`, `{"b":"b"}`}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		winners := map[place]model.Point{}
		kinds := 1 + random.IntN(len(tags))
		var sources []Source
		for range random.IntN(10) {
			points := map[place]model.Point{}
			for range random.IntN(600) {
				value := []model.Value{
					model.LongValue(random.Int64N(2)), model.DoubleValue(0), model.StringValue([]string{"a", "b"}[random.IntN(2)]),
				}[random.IntN(3)]
				at := place{model.Key{Metric: metrics[random.IntN(kinds)%len(metrics)], Tags: tags[random.IntN(kinds)], Kind: value.Kind()}, model.Time(random.IntN(200 / kinds))}
				points[at] = model.Point{Time: at.time, Value: value, Stamp: model.Stamp(random.IntN(3))}
			}
			for at, point := range points {
				if old, ok := winners[at]; !ok || point.Beats(old) {
					winners[at] = point
				}
			}
			for range 1 + random.IntN(2) { // an object may be read twice
				sources = append(sources, &listSource{entries: sorted(points), random: random})
			}
		}

		var got []entry
		for merged := New(sources...); ; {
			chunk, err := merged.Next(t.Context())
			if err != nil {
				t.Fatal(err)
			} else if chunk == nil {
				break
			}
			for i := range chunk.Len() {
				got = append(got, entry{chunk.Key, chunk.At(i)})
			}
		}
		if want := sorted(winners); !slices.Equal(got, want) {
			t.Fatalf("seed %d: the merge gave %d points that differ from the model's %d", seed, len(got), len(want))
		}
	}
}
