package file

import (
	"testing"

	"github.com/casementdb/casement/engine/internal/model"
)

const benchSeries, benchPoints = 300_000, 100

func BenchmarkWrite(b *testing.B) {
	chunks := walks(benchSeries, benchPoints, fleetKey)
	b.ReportAllocs()
	var size int
	for b.Loop() {
		size = len(encode(b, chunks))
	}
	b.ReportMetric(float64(size)/(benchSeries*benchPoints), "bytes/point")
	b.ReportMetric(float64(b.N)*benchSeries*benchPoints/b.Elapsed().Seconds(), "points/s")
}

func BenchmarkRead(b *testing.B) {
	data := encode(b, walks(benchSeries, benchPoints, fleetKey))
	for _, test := range []struct {
		name       string
		filter     model.Filter
		cacheBytes int64
	}{
		{"all", nil, 0},
		{"scattered", model.Filter{matcher("unit", []string{"unit7"}, nil)}, 0},
		{"scattered and cached", model.Filter{matcher("unit", []string{"unit7"}, nil)}, 128 << 20},
	} {
		b.Run(test.name, func(b *testing.B) {
			ctx, reader, points := b.Context(), NewReader(storeWith(b, data), test.cacheBytes), 0
			b.ReportAllocs()
			for b.Loop() {
				o, err := reader.Open(ctx, testKey, int64(len(data)))
				if err != nil {
					b.Fatal(err)
				}
				selection, err := o.Select(ctx, "cpu", test.filter, model.Always())
				if err != nil {
					b.Fatal(err)
				}
				for cursor := selection.Cursor(CursorOptions{Within: model.Always(), ReadAhead: 8 << 20}); ; {
					chunk, err := cursor.Next(ctx)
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
