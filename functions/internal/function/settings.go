package function

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/casementdb/casement/engine"
)

// Settings are what template.yaml puts in a function's environment.
type Settings struct {
	Stack, BucketName, CORSOrigins                string
	CompactQueue, SealQueue, UploadQueue          string // URLs
	IngestFunction, QueryFunction, RollupFunction string
	DefaultTable                                  engine.Options
	MemoryBytes                                   int64 // 0 if unknown
}

// ReadSettings reads an environment.
func ReadSettings(getenv func(string) string) (Settings, error) {
	memory, _ := strconv.ParseInt(getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"), 10, 64)
	s := Settings{
		Stack:          getenv("CASEMENT_STACK"),
		BucketName:     getenv("CASEMENT_BUCKET"),
		CORSOrigins:    getenv("CASEMENT_CORS_ORIGINS"),
		CompactQueue:   getenv("CASEMENT_COMPACT_QUEUE"),
		SealQueue:      getenv("CASEMENT_SEAL_QUEUE"),
		UploadQueue:    getenv("CASEMENT_UPLOAD_QUEUE"),
		IngestFunction: getenv("CASEMENT_INGEST_FUNCTION"),
		QueryFunction:  getenv("CASEMENT_QUERY_FUNCTION"),
		RollupFunction: getenv("CASEMENT_ROLLUP_FUNCTION"),
		DefaultTable:   engine.DefaultOptions(),
		MemoryBytes:    memory << 20,
	}
	for option := range strings.FieldsSeq(getenv("CASEMENT_DEFAULT_TABLE")) {
		name, value, _ := strings.Cut(option, "=")
		if err := setOption(&s.DefaultTable, name, value); err != nil {
			return s, fmt.Errorf("CASEMENT_DEFAULT_TABLE: %s: %w", option, err)
		}
	}
	return s, nil
}

func setOption(o *engine.Options, name, value string) (err error) {
	switch name {
	case "window_size":
		o.WindowSize, err = engine.ParseDuration(value)
	case "freeze_after":
		o.FreezeAfter, err = engine.ParseDuration(value)
	case "retention":
		if value != "none" {
			o.Retention, err = engine.ParseDuration(value)
		}
	case "max_future_window":
		o.MaxFutureWindow, err = engine.ParseDuration(value)
	case "timestamp_resolution":
		o.TimestampResolution, err = engine.ParseResolution(value)
	case "partitions":
		o.Partitions, err = strconv.Atoi(value)
	case "time_zone":
		o.TimeZone = value
	default:
		err = errors.New("there is no such option")
	}
	return err
}
