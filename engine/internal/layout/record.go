package layout

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/engine/store"
)

// recordFormat is the version of the JSON records that this release writes, and
// the newest that it reads.
const recordFormat = 1

// record is a small JSON object in the store.
type record[T any] struct {
	Format int `json:"format"`
	Body   T   `json:",embed"`
}

// GetRecord reads the record at key.
func GetRecord[T any](ctx context.Context, s store.Store, key string) (body T, _ store.Version, _ error) {
	reader, info, err := s.Get(ctx, key, store.GetOptions{})
	if err != nil {
		return body, "", err
	}
	data, err := io.ReadAll(reader)
	if err = errors.Join(err, reader.Close()); err != nil {
		return body, "", fmt.Errorf("reading %s: %w", key, err)
	}

	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err == nil && header.Format > recordFormat {
		return body, "", fmt.Errorf("%s was %w: its format is %d, and this release reads up to %d",
			key, model.ErrNewerFormat, header.Format, recordFormat)
	}
	var r record[T]
	if err := json.Unmarshal(data, &r); err != nil {
		return body, info.Version, damagedRecord(key, err)
	}
	if r.Format < 1 {
		return body, info.Version, damagedRecord(key, errors.New("it names no format"))
	}
	return r.Body, info.Version, nil
}

// PutRecord stores a record.
func PutRecord[T any](ctx context.Context, s store.Store, key string, body T, opts store.PutOptions) (store.Version, error) {
	data, err := json.Marshal(record[T]{recordFormat, body}, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		return "", fmt.Errorf("encoding %s: %w", key, err)
	}
	return s.Put(ctx, key, append(data, '\n'), opts)
}

// Replacing returns the condition for replacing a version, or for creating the
// record if there is none.
func Replacing(version store.Version) store.PutOptions {
	return store.PutOptions{IfVersion: version, IfAbsent: version == ""}
}

func damagedRecord(key string, cause error) error {
	return model.Errorf(model.ErrCorrupt, "%s is damaged: %s", key, cause.Error())
}
