package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/infra/dirstore"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "casement")
	check(err)
	defer os.RemoveAll(folder)

	bucket, err := dirstore.New(folder) // or s3store.New, or miniostore.New
	check(err)
	table, err := engine.Open(bucket, engine.Config{}).Table(ctx, engine.DefaultTable)
	check(err)

	start := time.Date(2025, 3, 2, 6, 0, 0, 0, time.UTC)
	batch, err := table.NewBatch(ctx)
	check(err)
	oven, err := batch.Series("oven.temp", []engine.Tag{{Name: "line", Value: "1"}})
	check(err)
	for i, degrees := range []float64{180, 181, 184, 188} {
		check(batch.Add(oven, start.Add(time.Duration(i)*30*time.Second), engine.Double(degrees), 0))
	}
	check(table.Write(ctx, batch)) // the points are now durable

	result, err := table.Query(ctx, engine.Query{
		Metric: "oven.temp", Start: start,
		Filter:      []engine.TagFilter{{Name: "line", Values: []string{"1"}}},
		Aggregators: []engine.Aggregator{engine.Avg(engine.Sampling{Count: 1, Unit: engine.Minutes})},
	})
	check(err)
	for at, mean := range result.Groups[0].Points() {
		fmt.Println(at.Format(time.TimeOnly), mean)
	}
	// Output:
	// 06:00:00 180.5
	// 06:01:00 186
}
