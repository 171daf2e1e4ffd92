package merge

import (
	"context"
	"fmt"
	"testing"

	"github.com/casementdb/casement/engine/internal/model"
)

// segmentSource has one point, at one time, of each of its series.
type segmentSource struct {
	keys  []model.Key
	time  model.Time
	chunk model.Chunk
}

func (s *segmentSource) Next(context.Context) (*model.Chunk, error) {
	if len(s.keys) == 0 {
		return nil, nil
	}
	s.chunk.Key, s.keys = s.keys[0], s.keys[1:]
	s.chunk.Reset()
	s.chunk.Append(model.Point{Time: s.time, Value: model.LongValue(1)})
	return &s.chunk, nil
}

func BenchmarkMerge(b *testing.B) {
	keys := make([]model.Key, 10_000)
	for i := range keys {
		keys[i] = model.Key{Metric: "m", Tags: model.Tags(fmt.Sprintf(`{"building":"north","host":"unit-%07d"}`, i))}
	}
	for _, width := range []int{4, 64} {
		b.Run(fmt.Sprint(width, "-segments"), func(b *testing.B) {
			b.ReportAllocs()
			points := 0
			for b.Loop() {
				sources := make([]Source, width)
				for i := range sources {
					sources[i] = &segmentSource{keys: keys, time: model.Time(i)}
				}
				for merged := New(sources...); ; {
					chunk, err := merged.Next(b.Context())
					if err != nil {
						b.Fatal(err)
					} else if chunk == nil {
						break
					}
					points += chunk.Len()
				}
			}
			b.ReportMetric(float64(points)/b.Elapsed().Seconds(), "points/s")
		})
	}
}
