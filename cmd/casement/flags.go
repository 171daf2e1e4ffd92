package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/spelling"
)

const routingBufferVariable = "CASEMENT_ROUTING_BUFFER"

// byteSize is a number of bytes, or 0 if none was given.
type byteSize int64

func (s *byteSize) set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("write a size above zero, such as 256MiB")
	}
	*s = byteSize(size)
	return nil
}

func (g *globals) addRoutingBuffer(flags *pflag.FlagSet) {
	flags.Func("routing-buffer",
		"the `size` of the memory that routes rows to their windows (default $"+routingBufferVariable+", or 64MiB)",
		g.routingBuffer.set)
}

func (g *globals) engineConfig() (engine.Config, error) {
	size := g.routingBuffer
	if text := os.Getenv(routingBufferVariable); size == 0 && text != "" {
		if err := size.set(text); err != nil {
			return engine.Config{}, fmt.Errorf("%s is %q: %w", routingBufferVariable, text, err)
		}
	}
	return engine.Config{RoutingBufferBytes: int64(size)}, nil
}

const receiptLifeFlag = "receipt-life"

func addReceiptLife(flags *pflag.FlagSet, life *time.Duration, byDefault string) {
	addDuration(flags, life, receiptLifeFlag, "the `duration` after which the receipt of a removed upload is deleted (default "+byDefault+")")
}

func addDuration(flags *pflag.FlagSet, duration *time.Duration, name, usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		if *duration, err = spelling.ParseDuration(text); err == nil && *duration <= 0 {
			return errors.New("write a duration above zero, such as 90s or 30d")
		}
		return err
	})
}

// limitMemory has garbage collected sooner as the process nears 512 MB, unless
// GOMEMLIMIT sets another aim. Nothing is refused past it.
func limitMemory(config engine.Config) {
	const usualLimit, usualRoutingBuffer = 400 << 20, 64 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(usualLimit + 2*max(min(config.RoutingBufferBytes, math.MaxInt64/4)-usualRoutingBuffer, 0))
	}
}

// readOnceCacheBytes suits a command that reads each object once.
const readOnceCacheBytes = 16 << 20

// collectOften suits a command whose heap is a few large buffers without pointers.
// They cost the collector next to nothing, and by default garbage grows to their size.
func collectOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
}
