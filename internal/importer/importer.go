// Package importer turns files into points, and keeps the inbox and its
// receipts. It imports the engine, the codecs and record.
package importer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/wire/kairos"
)

// File is an input that can be read more than once.
type File struct {
	Name    string
	Size    int64
	Content io.ReaderAt
}

// load stores a file's points. What is wrong with the file goes in the receipt;
// an error is worth another try.
func load(ctx context.Context, table *engine.Table, file File, options engine.LoadOptions) (Receipt, error) {
	var receipt Receipt
	loaded, err := table.Load(ctx, options, func(loader *engine.Loader) error {
		receipt = Receipt{}
		return decode(file, &sink{Loader: loader, receipt: &receipt})
	})
	receipt.setLoaded(loaded)
	switch {
	case errors.Is(err, engine.ErrInvalid):
		receipt.fail(err)
	case err != nil:
		return receipt, err
	case loaded.Unfinished:
		receipt.Status = Running
	default:
		receipt.Status = Done
	}
	return receipt, nil
}

func decode(file File, to *sink) error {
	problems, err := kairos.DecodeWrite(io.NewSectionReader(file.Content, 0, file.Size), time.Millisecond, to)
	for _, problem := range problems {
		to.Refuse(0, problem)
	}
	return err
}

// sink is where a file's points and problems go.
type sink struct {
	*engine.Loader
	receipt *Receipt
}

func (s *sink) Refuse(line int64, reason string) { s.receipt.refuse(line, reason) }
